// All that the loop needs from outside. Replay and Restate are other implementations of these.
import type { JsonObject } from "../base/json.ts";
import type { Attempt, CallResult, Entry } from "./events.ts";
import type { Notice, Progress, Toolset } from "./toolset.ts";

export interface ModelTraits {
  window: number;
  maxOutput: number;
  /** It thinks unless told not to, so asking to see a summary of that changes nothing else. */
  thinks: boolean;
  priced: boolean;
}

export interface SendOptions {
  model: string;
  /** How many attempts in a row have already failed for a passing reason. */
  retries: number;
  signal: AbortSignal;
  onText?(delta: string): void;
}

export interface Model {
  traits(model: string): ModelTraits;
  /** Makes one attempt. Expected failures, an abort included, are values. `body` is reused once this settles. */
  send(body: Uint8Array<ArrayBuffer>, options: SendOptions): Promise<Attempt>;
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
  maxResultChars: number;
  signal: AbortSignal;
  onProgress?(call: Call, progress: Progress): void;
  onResult(result: CallResult): void;
}

export interface Tools {
  /** Gives the very same object until the tools change. */
  list(): Promise<Toolset>;
  remembered?(): Toolset | undefined;
  /** Runs the calls side by side, and settles when none is still running. */
  run(group: Group): Promise<void>;
  /** A copy with the secrets masked. */
  scrub<T>(value: T): T;
  listen?(listener: (notice: Notice) => void): () => void;
}

export interface Journal {
  /** Once this returns, the entry survives the death of the process. Throws when it cannot. */
  append(entry: Entry): void;
  /** Once this resolves, all entries survive a power cut. */
  sync(): Promise<void>;
}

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
}
