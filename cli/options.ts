// From flags to the library's options.
import { getNodeValue } from "jsonc-parser";
import { isatty } from "node:tty";
import { isObject, type JsonObject } from "../core/base/json.ts";
import { usageError } from "../core/base/outcome.ts";
import type { ClaudeOptions } from "../core/claude/claude.ts";
import type { Prices } from "../core/claude/models.ts";
import type { ConversationOptions, RunOptions } from "../core/loop/conversation.ts";
import { findServers } from "../core/mcp/config/sources.ts";
import { McpServers, type McpServersOptions } from "../core/mcp/servers.ts";
import { findEndpoint } from "../core/system/environment.ts";
import { parseJsonc, readText } from "../core/system/files.ts";
import { Untrusted } from "../core/system/trust.ts";
import type { ApiFlags, DecisionFlags, JobFlags, ServerFlags } from "./flags.ts";

export const canAsk = (): boolean => isatty(0) && isatty(2);
export const questions = () => import("./ui/questions.ts");

/** Runs `read`, asking at a terminal about whatever in this folder it needs trusted. */
export async function trusting<T>(read: () => T): Promise<T> {
  try {
    return read();
  } catch (error) {
    if (!(error instanceof Untrusted) || !canAsk() || !await (await questions()).askTrust(error.risk)) throw error;
    return trusting(read);
  }
}

export async function openServers(flags: ServerFlags, options: McpServersOptions = {}): Promise<McpServers> {
  return new McpServers(await trusting(() => findServers(flags)), {
    toolTimeoutMs: flags.toolTimeout && flags.toolTimeout * 1000,
    onElicit: canAsk() ? async (server, request) => (await questions()).askForServer(server, request) : undefined,
    ...options,
  });
}

/** An object that was given as JSON, or as the name of a file. */
export function jsonArgument(given: string, what: string): JsonObject {
  const inline = /^\s*[{["]/.test(given);
  const tree = inline ? parseJsonc(given, what) : parseJsonc(readText(given), given);
  const value = JSON.parse(JSON.stringify(getNodeValue(tree))); // the parser's own objects have no prototype
  if (!isObject(value)) throw usageError(`${what} must be a JSON object, such as {"name": "value"}.`);
  return value;
}

export async function claudeOptions({ prices, maxRetries }: ApiFlags): Promise<ClaudeOptions> {
  return {
    ...await trusting(findEndpoint),
    prices: prices ? jsonArgument(prices, "--prices") as Prices : undefined,
    maxRetries,
  };
}

export function conversationOptions(flags: JobFlags): ConversationOptions {
  const { model, systemPrompt: system, maxTokens, effort, maxResultChars, allow = [], deny } = flags;
  return { model, system, maxTokens, effort, maxResultChars, allow, deny };
}

export function runOptions({ maxSteps, maxBudgetUsd, jsonSchema }: JobFlags): RunOptions & { maxBudgetUsd?: number } {
  return {
    maxSteps,
    maxBudgetUsd,
    schema: jsonSchema === undefined ? undefined : jsonArgument(jsonSchema, "--json-schema"),
  };
}

export function decisionOption({ approve, reject, call }: DecisionFlags): RunOptions["decision"] {
  if (approve || reject !== undefined) {
    return { verdict: typeof reject === "string" ? { reject } : !!approve, calls: call };
  }
  if (call) throw usageError("--call goes with --approve or --reject.");
}
