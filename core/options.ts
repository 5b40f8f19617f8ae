// What the library's callers can give: an agent's definition, and what only code can supply.
import type { MessageParam } from "@anthropic-ai/sdk/resources/messages";
import { type Block, textBlock } from "./base/content.ts";
import type { Secret } from "./base/credentials.ts";
import type { JsonObject } from "./base/json.ts";
import type { Schema } from "./base/standard_schema.ts";
import type { RoadOptions } from "./claude/providers.ts";
import type { Definition, NamesWith, SettingName } from "./definition.ts";
import type { Budget } from "./loop/budget.ts";
import type { Decision, Entry } from "./loop/events.ts";
import type { WaitingCall } from "./loop/result.ts";
import type { Hooks, Verdict } from "./loop/run.ts";
import type { Vars } from "./loop/toolset.ts";
import type { ServerConfig } from "./mcp/config/entry.ts";
import type { McpServers, McpServersOptions } from "./mcp/servers.ts";
import type { Store } from "./store/store.ts";
import type { FunctionTool } from "./tools/functions.ts";

/** Text, or text, image and document blocks. */
export type Prompt = string | Block[];

export interface Watchers extends Omit<Hooks, "contFunc"> {
  /** Sees each event as it is recorded. Without it, warnings go to `process.emitWarning`. */
  onEvent?(entry: Entry): void;
}

export interface WaitNotice {
  session_id: string;
  agent: string | null;
  waiting_calls: WaitingCall[];
}

export interface AgentOptions
  extends
    Omit<Definition, "mcpServers" | "store" | "onWait">,
    Omit<RoadOptions, "provider">,
    Watchers,
    Omit<McpServersOptions, "login"> {
  tools?: FunctionTool[];
  /** Config files or entries, which this agent starts and ends, or servers that others share. */
  mcpServers?: Definition["mcpServers"] | ServerConfig[] | McpServers;
  store?: string | Store;
  onWait?: string | ((notice: WaitNotice) => unknown);
  /** What its file adds: where that is, its warnings, and the credentials that its ${…} brought in. */
  file?: { folder: string; warnings: string[]; secrets: Secret[] };
}

/** The options that are not settings. A key that is neither is a typo, which might take a guard away. */
export const CODE_OPTIONS: Record<Exclude<keyof AgentOptions, SettingName>, true> = {
  tools: true,
  client: true,
  apiKey: true,
  baseURL: true,
  approve: true,
  onText: true,
  onDiscard: true,
  onProgress: true,
  onEvent: true,
  onElicit: true,
  onTrace: true,
  onOutput: true,
  exclusive: true,
  rememberTools: true,
  file: true,
};

export type ConversationSettings = Pick<Definition, NamesWith<{ scope: "conversation" }>>;

/** Which conversation to open, and what is particular to it. */
export interface OpenOptions extends ConversationSettings, Watchers {
  /** Finds the agent's conversation with this key, or starts it. */
  key?: string;
  /** A conversation to go on with: its id, the start of its id, or `last`. */
  resume?: string;
  vars?: Vars;
  /** The earlier messages of a new conversation. */
  messages?: MessageParam[];
}

/** Settles the calls that wait, or only those named in `calls`. */
export interface Settlement {
  verdict: Exclude<Verdict, "later">;
  calls?: string[];
  by?: string;
  how?: Decision["how"];
}

export interface RunOptions<Output = unknown>
  extends Pick<Definition, "maxSteps" | "timeoutMs">, Pick<Hooks, "contFunc"> {
  /** The most that this run may cost, or a budget that several runs share. */
  maxBudgetUsd?: number | Budget;
  signal?: AbortSignal;
  /** A zod schema or a JSON Schema that the answer must meet. */
  schema?: Schema<Output> | JsonObject;
  /** Goes with no prompt. */
  decision?: Settlement;
  /** Once this conversation has its prompt, the same one only goes on with it, and any other is refused. */
  once?: boolean;
  /** When the run is stopped, a write that is under way still gets to finish. */
  finishWrites?: boolean;
}

/** A prompt with these files before its text, which is where Claude reads them best. */
export async function withAttachments(text: string, files: string[], more: Block[] = []): Promise<Prompt> {
  if (!files.length && !more.length) return text;
  const { attachment } = await import("./tools/media.ts");
  return [...files.map((file) => attachment(file)), ...more, textBlock(text)];
}
