// All that the loop needs from outside. Replay, Message Batches and Restate are other implementations of these.
import { type Awaitable, sleep } from "../base/abort.ts";
import type { JsonObject } from "../base/json.ts";
import type { Scrub } from "../base/secrets.ts";
import type { Attempt, CallResult, Entry, Hold } from "./events.ts";
import type { OpenCall, State } from "./state.ts";
import type { Progress, ToolSource, Vars } from "./toolset.ts";

export interface ModelTraits {
  window: number;
  maxOutput: number;
  /** It thinks unless told not to, so asking to see a summary of that changes nothing else. */
  thinks: boolean;
  /** The most that a request of this many tokens in and out can cost. Absent when the price is unknown. */
  mostUsd?(input: number, output: number): number;
  /** Its requests wait in a Message Batch, and their replies are collected by a later run. */
  batched?: boolean;
}

export interface RequestBody {
  /** Reused for the next request, once this one has settled. */
  bytes: Uint8Array<ArrayBuffer>;
  /** Its tools and system prompt, which many conversations may share. */
  opening: string;
  /** Later requests start with the same `length` bytes, for as long as they have this very object. */
  stable: { length: number };
}

export interface SendOptions {
  model: string;
  /** Names this attempt among all conversations' attempts. */
  slot: string;
  attempt: number;
  /** How many of the retries have been used. */
  retries: number;
  mostUsd: number;
  /** The API may first have to compile a schema. */
  hasFormat: boolean;
  betas?: string[];
  signal: AbortSignal;
  /** Gives each call of the reply, in order, an id that no other in the conversation has. */
  uniqueId(given: unknown): string;
  onText?(delta: string): void;
  /** Sees each call as soon as its block has ended, or undefined for one that cannot be read. */
  onCall?(call: Call | undefined): void;
}

export interface Model {
  /** The full id that an alias stands for. */
  resolve(model: string): string;
  traits(model: string): ModelTraits;
  /** Makes one attempt. Expected failures, an abort included, are values. */
  send(body: RequestBody, options: SendOptions): Promise<Attempt>;
}

export interface Call {
  id: string;
  name: string;
  input: JsonObject;
}

export interface Group {
  /** One write, or any number of reads. */
  calls: Call[];
  write: boolean;
  vars: Vars;
  maxResultChars: number;
  signal: AbortSignal;
  onProgress?(call: Call, progress: Progress): void;
  onResult(result: CallResult): void;
}

export interface Tools extends Pick<ToolSource, "list" | "remembered" | "confirms" | "listen"> {
  /** Runs the calls side by side, and settles when none is still running. */
  run(group: Group): Promise<void>;
  scrub: Scrub;
}

export interface Journal {
  /** May be buffered. Throws when this process no longer holds the conversation. */
  append(entry: Entry, state: State): void;
  /** Once this resolves, the entries survive the death of the process. */
  flush(): Awaitable<void>;
  /** Once this resolves, they survive a power cut, and the conversation is still held. */
  sync(): Promise<void>;
}

/** What one call adds to one limit. */
export interface Charge {
  counter: string;
  amount: number;
  max: number;
  per: "conversation" | "batch" | "day";
  /** Why the call waits, if it would pass the limit. */
  hold: Hold;
}

/** The counts that conversations share. */
export interface Counts {
  /**
   * Gives the index of the first charge that would pass its limit, or -1. `take` then adds them all if none would, and
   * `force` adds them anyway. It is one step for all who share the counts, and the same `call` is counted once.
   */
  charge(call: string, charges: Charge[], mode: "peek" | "take" | "force"): Promise<number>;
}

/** Sums of cents are not exact in binary, and must still reach their limit. */
export const passes = (total: number, amount: number, max: number): boolean => total + amount > max + 1e-7;

/** A call that is not denied runs, unless it has a `hold` or one of its charges is refused. */
export type Ruling = { denied: string } | { hold?: Hold; charges: Charge[]; allowedBy?: string };

export type Gate = (state: State, call: OpenCall) => Ruling;

export interface Clock {
  now(): number;
  /** Resolves early when the signal aborts. */
  sleep(ms: number, signal: AbortSignal): Promise<void>;
}

export interface Ports {
  model: Model;
  tools: Tools;
  clock: Clock;
  /** Without one, nothing can wait for a decision. */
  journal?: Journal;
  counts?: Counts;
}

export const systemClock: Clock = { now: Date.now, sleep };

/** Makes one call. Undefined for a read that was cancelled. */
export async function runOne(
  tools: Tools,
  call: Call,
  group: Omit<Group, "calls" | "onResult">,
): Promise<CallResult | undefined> {
  let result: CallResult | undefined;
  await tools.run({ ...group, calls: [call], onResult: (given) => result = given });
  return result;
}
