// The flags that commands share, and the shape that they arrive in.
import { type Command, InvalidArgumentError, Option } from "commander";
import process from "node:process";
import type { Effort } from "../core/loop/events.ts";
import type { ConfigSources } from "../core/mcp/config/sources.ts";

export interface ServerFlags extends ConfigSources {
  toolTimeout?: number;
}

export interface PermissionFlags {
  allow?: string[];
  deny?: string[];
}

export interface ApiFlags {
  prices?: string;
  maxRetries?: number;
}

export interface ModelFlags extends ApiFlags {
  model?: string;
  systemPrompt?: string;
  maxTokens?: number;
  effort?: Effort;
}

export interface JobFlags extends ServerFlags, PermissionFlags, ModelFlags {
  maxSteps?: number;
  maxBudgetUsd?: number;
  timeout?: number;
  maxResultChars?: number;
  logDir: string;
  log?: boolean;
  jsonSchema?: string;
  cluster?: string;
}

export interface SessionFlags {
  continue?: boolean;
  resume?: string;
}

export interface DecisionFlags {
  approve?: boolean;
  reject?: string | true;
  call?: string[];
}

export interface BatchFlags extends JobFlags, DecisionFlags {
  input: string;
  output: string;
  idField?: string;
  parallel: number;
  limit?: number;
  maxErrors?: number;
  row?: string[];
}

export interface OutputFlags {
  outputFormat: "text" | "json" | "stream-json";
}

function numeric(test: (value: number) => boolean, expected: string): (text: string) => number {
  return (text) => {
    if (!text.trim() || !test(Number(text))) throw new InvalidArgumentError(`It must be ${expected}.`);
    return Number(text);
  };
}

export const count = (least: number): (text: string) => number =>
  numeric((value) => Number.isInteger(value) && value >= least, `a whole number, ${least} or more`);
const amount = numeric((value) => value > 0 && Number.isFinite(value), "a number above 0");
export const repeated = (value: string, earlier: string[] = []): string[] => [...earlier, value];

export type FlagGroup = (command: Command) => Command;

export const servers: FlagGroup = (command) =>
  command.optionsGroup("Servers:")
    .option("--mcp-config <file>", "read servers from this file, and no other (repeatable)", repeated)
    .option("--stdio <command>", "start this command as a server (repeatable)", repeated)
    .option("--url <url>", "use this remote server (repeatable)", repeated)
    .option("--tool-timeout <seconds>", "give up on a call after this long with no progress (default: 120)", amount);

export const permissions: FlagGroup = (command) =>
  command.optionsGroup("Permissions:")
    .option("--allow <glob>", "run these writes without asking (repeatable)", repeated)
    .option("--deny <glob>", "do not offer these tools (repeatable)", repeated);

export const api: FlagGroup = (command) =>
  command.optionsGroup("Model:")
    .addOption(new Option("--prices <file-or-json>", "add or replace prices, by model").env("TOOLLOOP_PRICES"))
    .option("--max-retries <n>", "retries of a request that failed for a passing reason (default: 5)", count(0));

export const model: FlagGroup = (command) =>
  api(
    command.optionsGroup("Model:")
      .option("-m, --model <name>", "(default: ANTHROPIC_MODEL, or claude-sonnet-5-6)")
      .option("-s, --system-prompt <text>", "the system prompt")
      .option("--max-tokens <n>", "the most tokens in one reply (default: 32000, raised as needed)", count(1))
      .addOption(
        new Option("--effort <level>", "how hard Claude works").choices(["low", "medium", "high", "xhigh", "max"]),
      ),
  );

export const limits: FlagGroup = (command) =>
  command.optionsGroup("Limits:")
    .option("--max-steps <n>", "rounds of tool calls (default: 20)", count(0))
    .option("--max-budget-usd <dollars>", "start nothing more once this much is spent", amount)
    .option("--timeout <seconds>", "stop after this long", amount)
    .option("--max-result-chars <n>", "cut longer results into pages (default: 100000)", count(1));

export const logDir: FlagGroup = (command) =>
  command.optionsGroup("The record:")
    .option("--log-dir <dir>", "where the record is kept", process.env.TOOLLOOP_LOG_DIR || "logs");

export const noLog: FlagGroup = (command) => logDir(command).option("--no-log", "keep no record");

export const sessions: FlagGroup = (command) =>
  command.optionsGroup("Sessions:")
    .addOption(new Option("-c, --continue", "go on with the latest conversation").conflicts("resume"))
    .option("-r, --resume <id>", "go on with this conversation");

export const decisions: FlagGroup = (command) =>
  command.optionsGroup("Sessions:")
    .addOption(new Option("--approve", "run the calls that wait").conflicts("reject"))
    .option("--reject [why]", "refuse the calls that wait, and tell Claude why")
    .option("--call <id>", "settle only this call (repeatable)", repeated);

export const jsonSchema: FlagGroup = (command) =>
  command.optionsGroup("Output:")
    .option("--json-schema <file-or-json>", "the answer must be JSON that meets this schema");

export const output = (...formats: OutputFlags["outputFormat"][]): FlagGroup => (command) => {
  const format = new Option("--output-format <format>", "what standard output carries");
  return command.optionsGroup("Output:")
    .addOption(format.choices(["text", ...formats]).default("text"))
    .addOption(new Option("--json", "short for --output-format json").implies({ outputFormat: "json" }));
};

export const cluster: FlagGroup = (command) =>
  command.optionsGroup("Cluster:").option("--cluster <url>", "run on the Restate cluster with this ingress address");
