import type { Tool } from "@anthropic-ai/sdk/resources/messages";
import { type Block, textBlock } from "../base/content.ts";
import type { Secret } from "../base/credentials.ts";
import { type JsonObject, sameJson } from "../base/json.ts";

/** A tool that Claude may call. Plain JSON: it is stored in the journal. */
export interface OfferedTool {
  /** Exactly what the API gets. */
  definition: Pick<Tool, "name" | "description" | "input_schema">;
  readOnly: boolean;
  server?: string;
  /** `mcp__SERVER__TOOL` before repair, when that differs from the definition's name. */
  originalName?: string;
  /** One short sentence for each change that the name or schema needed. */
  repairs?: string[];
  /** Arguments that are hidden from Claude and set on every call. A value may hold {{variables}}. */
  fixed?: Record<string, { value: unknown; schema: unknown }>;
}

export interface Toolset {
  /** In an order that is the same from run to run, because the prompt cache depends on it. */
  tools: OfferedTool[];
  /** What servers say about using their tools, labelled and capped, for the system prompt. */
  instructions?: string;
  /** By server, a hash of where it is and how it is set up, less its secrets. An approval is for one of these. */
  origins?: Record<string, string>;
  /** By tool. Claude does not get them, and a replay compares them. */
  outputSchemas?: Record<string, unknown>;
}

export type Vars = Record<string, string | number | boolean>;

/** What a call gave, before secrets are masked and its size is capped. */
export interface ToolOutput {
  /** `unknown`: the call may have reached the tool, and no answer came. A call that was never sent is an `error`. */
  status: "ok" | "error" | "unknown";
  /** Never an empty or blank text block. Only text, and at least one block, unless the status is `ok`. */
  content: Block[];
  /** The server's own reply. Left out when that was just `{ content }` with these same blocks. */
  raw?: unknown;
  /** The longest side of any image in `content`. */
  imagePixels?: number;
}

export interface Progress {
  progress: number;
  total?: number;
  message?: string;
}

export interface CallContext {
  /** The `tool_use` id: unique in the conversation, and so a good idempotency key. */
  id: string;
  /** The conversation's variables. */
  vars: Vars;
  signal: AbortSignal;
  onProgress?(progress: Progress): void;
}

/** What a server wrote or asked, outside any call's result. */
export interface ServerOutput {
  type: "server";
  server: string;
  stream: "stderr" | "stdout" | "log" | "status";
  text: string;
  /** A question to the user, and how it was answered. */
  elicited?: { question: string; answer: JsonObject };
}

export type Notice = { type: "warning"; text: string } | ServerOutput;

/** Where tools come from: functions in code, or MCP servers. Many conversations can share one. */
export interface ToolSource {
  /**
   * The live tools. It is asked before every request, so it must be quick once ready, and give the very same object
   * until the tools change. Rejects with a `ToolloopError` when a required server is unavailable.
   */
  list(): Promise<Toolset>;
  /** The tools from the last run, while `list` has not yet answered. It starts nothing. */
  remembered?(): Toolset | undefined;
  /** Whether one server still lists what was remembered. It waits for no other. */
  confirms?(server: string): Promise<boolean>;
  /** Never rejects, and settles promptly once the signal aborts. What is called as a read must still be one. */
  call(name: string, input: JsonObject, context: CallContext, write: boolean): Promise<ToolOutput>;
  /** What must appear in no file and no request. The list may grow, and never shrinks. */
  secrets?(): readonly Secret[];
  /** Gives the function that stops listening. Warnings that still hold are repeated to a late listener. */
  listen?(listener: (notice: Notice) => void): () => void;
}

/** A rough count for sizing and thresholds. Costs always use the API's own counts. */
export const estimateTokens = (value: unknown): number => Math.ceil(JSON.stringify(value).length / 4);

/** Whether Claude would be offered the same, whatever else has changed. */
export const sameOffer = (a: Toolset | undefined, b: Toolset): boolean =>
  sameJson(a?.tools, b.tools) && a?.instructions === b.instructions;

const indexes = new WeakMap<Toolset, Map<string, OfferedTool>>();

/** Made once for all the conversations that share a list. */
export function toolsByName(toolset: Toolset): Map<string, OfferedTool> {
  if (!indexes.has(toolset)) indexes.set(toolset, new Map(toolset.tools.map((tool) => [tool.definition.name, tool])));
  return indexes.get(toolset)!;
}

export const failedOutput = (text: string, status: "error" | "unknown" = "error"): ToolOutput => (
  { status, content: [textBlock(text.trim() || "The tool failed, and gave no reason.")] }
);

export const NO_TOOLS: Toolset = { tools: [] };
