// The one vocabulary: the loop records these, the journal stores them, and state and views read them.
// They are a stored format. See docs/journal-format.md before changing one.
import type { Message, OutputConfig } from "@anthropic-ai/sdk/resources/messages";
import type { JsonObject } from "../base/json.ts";
import type { Outcome } from "../base/outcome.ts";
import type { Notice, ToolOutput, Toolset } from "./toolset.ts";

export const JOURNAL_VERSION = 1;

/** Where a conversation lives, when that is not in its journal file. Going on from a copy could repeat a write. */
export type Home = "cluster" | "replay";

export type Effort = NonNullable<OutputConfig["effort"]>;

/** What a conversation keeps from run to run. */
export interface Settings {
  model: string;
  system?: string;
  maxTokens?: number;
  effort?: Effort;
  maxResultChars: number;
  deny: string[];
}

/** The shape that an answer must have. */
export interface Output {
  schema: JsonObject;
  /** The part of `schema` that the API can enforce. Without it, Claude is asked in words. */
  format?: JsonObject;
}

/** A request body: the first `keep` bytes of the one before, then `add`. */
export interface BodyDifference {
  keep: number;
  add: string;
  sha256: string;
}

/** Parts of the API that gateways often lack. */
export type Feature = "tool_search" | "output_format" | "cache_control";

export interface Failure {
  kind: "transient" | "aborted" | "too_long" | "too_large" | "thinking" | "media" | "bad_request" | "fatal";
  message: string;
  /** Present when the same request should be sent again. */
  retryInMs?: number;
  /** The context window, when a `too_long` refusal names it. */
  window?: number;
  /** The error's body, or the part of the reply that had arrived. */
  body?: string;
}

export interface Exchange {
  url: string;
  requestHeaders: Record<string, string>;
  status?: number;
  headers?: Record<string, string>;
  requestId?: string;
  firstTokenMs?: number;
  ms: number;
}

/** One HTTP attempt. It has a `message` or a `failure`. */
export interface Attempt {
  http: Exchange;
  message?: Message;
  failure?: Failure;
  /** Null when the model's price is unknown. */
  costUsd: number | null;
  /** By call id, the raw text of tool input that JavaScript cannot hold exactly. */
  unreadable?: Record<string, string>;
}

/** Why a whole reply was kept out of the history. */
export type Discard = "stale_tools" | "refusal" | "schema" | "cut_off_call" | "context_full" | "unknown_stop" | "empty";

export interface Decision {
  verdict: "once" | "always" | "no";
  reason?: string;
}

/** A call's result, as Claude gets it. */
export interface CallResult extends Omit<ToolOutput, "status"> {
  id: string;
  name: string;
  status: ToolOutput["status"] | "rejected" | "not_run";
  /** All of the text, when `content` was cut. */
  whole?: string;
  ms: number;
}

/** A rewrite of the history, to get a request accepted. */
export type Trim = { what: "thinking" } | { what: "media"; keep: number } | { what: "results"; chars: number };

/** The conversation so far in brief, so that a list of thousands needs only each journal's last line. */
export interface Totals {
  startedAt: number;
  prompt: string;
  cycles: number;
  costUsd: number | null;
  tools: string[];
}

export type Event =
  | { type: "session"; version: number; id: string; home?: Home }
  | { type: "settings"; settings: Settings }
  | { type: "tools"; toolset: Toolset; search: boolean }
  | { type: "prompt"; text: string; output?: Output }
  /** A message to Claude that toolloop wrote. */
  | { type: "nudge"; why: "continue" | "mend" | "format"; text: string }
  | { type: "request"; cycle: number; attempt: number; body: BodyDifference; summarises?: number }
  /** With `summary`, that text replaces the first `summarises` messages of the history. */
  | Attempt & { type: "response"; discarded?: Discard; summary?: string }
  | { type: "fallback"; without: Feature }
  | Trim & { type: "trim" }
  | Decision & { type: "decision"; id: string; name: string }
  | { type: "tool_call"; id: string; name: string; input: JsonObject; write: boolean }
  | CallResult & { type: "tool_result" }
  | Notice
  | { type: "end"; outcome: Outcome; waiting: string[]; totals: Totals };

/** An event and its time, in milliseconds since 1970. */
export type Entry = Event & { at: number };
export type EntryOf<T extends Event["type"]> = Extract<Entry, { type: T }>;
