import type { Tool } from "@anthropic-ai/sdk/resources/messages";
import type { Block } from "../base/content.ts";
import type { JsonObject } from "../base/json.ts";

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
}

export interface Toolset {
  /** In an order that is the same from run to run, because the prompt cache depends on it. */
  tools: OfferedTool[];
  /** What servers say about using their tools, labelled and capped, for the system prompt. */
  instructions?: string;
}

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
  signal: AbortSignal;
  onProgress?(progress: Progress): void;
}

/** Something a source says outside any call's result. */
export type Notice =
  | { type: "warning"; text: string }
  | { type: "server"; server: string; stream: "stderr" | "stdout" | "status"; text: string };

/** Where tools come from: functions in code, or MCP servers. Many conversations can share one. */
export interface ToolSource {
  /**
   * The live tools. It is asked before every request, so it must be quick once ready, and give the very same object
   * until the tools change. Rejects with a `ToolloopError` when a required server is unavailable.
   */
  list(): Promise<Toolset>;
  /** The tools from the last run, while `list` has not yet answered. It starts nothing. */
  remembered?(): Toolset | undefined;
  /** Never rejects, and settles promptly once the signal aborts. */
  call(name: string, input: JsonObject, context: CallContext): Promise<ToolOutput>;
  /** The values that must appear in no file and no request. The list may grow, and never shrinks. */
  secrets?(): string[];
  /** Gives the function that stops listening. Warnings that still hold are repeated to a late listener. */
  listen?(listener: (notice: Notice) => void): () => void;
}

/** A rough count for sizing and thresholds. Costs always use the API's own counts. */
export const estimateTokens = (value: unknown): number => Math.ceil(JSON.stringify(value).length / 4);
