// The one vocabulary: the loop records these, the journal stores them, and state and views read them.
// They are a stored format. See docs/journal-format.md before changing one.
import type { Message, MessageParam } from "@anthropic-ai/sdk/resources/messages";
import type { Block } from "../base/content.ts";
import type { JsonObject } from "../base/json.ts";
import type { Outcome } from "../base/outcome.ts";
import type { Definition, NamesWith } from "../definition.ts";
import type { Notice, ToolOutput, Toolset, Vars } from "./toolset.ts";

export const JOURNAL_VERSION = 2;

/** What a conversation is, when it is not one that can go on from its journal. That could repeat a write. */
export type Home = "cluster" | "replay" | "trial";

/** What a conversation is for. It never changes. */
export interface Header {
  id: string;
  home?: Home;
  agent?: string;
  key?: string;
  vars?: Vars;
  /** The batch that it is a row of, and that batch's state file. */
  batch?: { id: string; state?: string };
  /** A server began it, and goes on with it after a restart. */
  served?: boolean;
}

/** What a conversation keeps from run to run. Of the rules, that is those that hold calls back. */
export interface Settings extends Omit<Pick<Definition, NamesWith<{ scope: "conversation" }>>, "request"> {
  model: string;
  maxResultChars: number;
  deny: string[];
  request?: JsonObject;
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
export type Feature = "tool_search" | "output_format" | "cache_control" | "tool_choice";

/** What later requests do otherwise, to get an answer. */
export type Fallback = { without: Feature } | { model: string } | { maxTokens: number };

export interface Failure {
  kind: "transient" | "aborted" | "too_long" | "too_large" | "thinking" | "media" | "bad_request" | "fatal";
  message: string;
  /** Present when the same request should be sent again. */
  retryInMs?: number;
  /** It uses up none of the retries. */
  uncounted?: boolean;
  /** The model is overloaded or missing, so another may do. */
  unavailable?: boolean;
  /** The most `max_tokens` that the refusal says would be taken. */
  maxTokens?: number;
  /** The context window, when a `too_long` refusal names it. */
  window?: number;
  /** The error's body, or the part of the reply that had arrived. */
  body?: string;
}

export interface Exchange {
  url: string;
  requestHeaders: Record<string, string>;
  /** How the body on the wire differed from the request's, where a provider's SDK rewrote it. */
  body?: BodyDifference;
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
  /** By call id, the id that it came with, where that was empty or already used. */
  renamed?: Record<string, string>;
  /** The size of the request, where `usage` has it added up over a server tool's passes. */
  startTokens?: number;
}

/** Why a whole reply was kept out of the history. */
export type Discard = "stale_tools" | "refusal" | "schema" | "cut_off_call" | "context_full" | "unknown_stop" | "empty";

/** Why a call waits. */
export interface Hold {
  why: "write" | "ask" | "limit" | "repeat" | "moved";
  /** What follows the tool's name in a sentence. */
  reason: string;
  rule?: string;
}

export interface Decision {
  verdict: "once" | "always" | "no";
  how: "rule" | "terminal" | "flag" | "inbox" | "hook" | "unrecorded";
  /** A person's name, or the rule. */
  by: string;
  reason?: string;
  /** The input that a person approved, which they may have changed. */
  input?: JsonObject;
  /** The server that they were asked about. */
  origin?: string;
}

/** A call's result, as Claude gets it. */
export interface CallResult extends Omit<ToolOutput, "status"> {
  id: string;
  name: string;
  status: ToolOutput["status"] | "denied" | "rejected" | "not_run";
  /** All of the text, when `content` was cut. */
  whole?: string;
  ms: number;
}

/** A rewrite of the history, to get a request accepted. */
export type Trim = { what: "thinking" } | { what: "media"; keep: number } | { what: "results"; chars: number };

/** The conversation so far in brief, so that a list of thousands needs only each journal's last line. */
export interface Totals extends Omit<Header, "id" | "vars"> {
  startedAt: number;
  prompt: string;
  cycles: number;
  costUsd: number | null;
  /** Dollars by the UTC day and the model, with a space between them. */
  spent: Record<string, number>;
  tools: string[];
  waiting: boolean;
  /** Writes with an unknown outcome that nobody has checked. */
  unknown: number;
}

type About = { id: string; name: string };

export type Event =
  | Header & { type: "session"; version: number }
  | { type: "settings"; settings: Settings }
  | { type: "tools"; toolset: Toolset; search: boolean }
  /** Earlier messages that the conversation starts with. */
  | { type: "history"; messages: MessageParam[] }
  /** `content` is all of it, when there is more than the text. */
  | { type: "prompt"; text: string; content?: Block[]; output?: Output }
  /** A message to Claude that toolloop wrote. */
  | { type: "nudge"; why: "continue" | "mend" | "format"; text: string }
  | { type: "request"; cycle: number; attempt: number; body: BodyDifference; summarises?: number; batched?: boolean }
  /** A read was sent while its reply was still arriving. */
  | About & { type: "read_ahead"; input: JsonObject }
  /** With `summary`, that text replaces the first `summarises` messages of the history. */
  | Attempt & { type: "response"; discarded?: Discard; summary?: string; droppedReads?: string[] }
  | Fallback & { type: "fallback" }
  | Trim & { type: "trim" }
  /** From here on, this is the call's input. */
  | About & { type: "mend"; input: JsonObject; changes: string[] }
  /** `ticket` names this showing of the call: its id at first, and another when it has to be asked about again. */
  | About & Hold & { type: "hold"; ticket: string; origin?: string }
  | About & Decision & { type: "decision" }
  /** `counts` are what it adds to the conversation's own limits. */
  | About & { type: "tool_call"; input: JsonObject; write: boolean; counts?: Record<string, number> }
  | CallResult & { type: "tool_result" }
  /** A person has found out what came of a write with an unknown outcome. */
  | About & { type: "checked"; done: boolean; by: string }
  | Notice
  | { type: "end"; outcome: Outcome; waiting: string[]; totals: Totals };

export type EventOf<T extends Event["type"]> = Extract<Event, { type: T }>;

/** An event and its time, in milliseconds since 1970. */
export type Entry = Event & { at: number };
export type EntryOf<T extends Event["type"]> = Extract<Entry, { type: T }>;
