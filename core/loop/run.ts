// What one run of the loop is given.
import type { Message } from "@anthropic-ai/sdk/resources/messages";
import type { Awaitable } from "../base/abort.ts";
import type { JsonObject } from "../base/json.ts";
import type { Outcome } from "../base/outcome.ts";
import type { Decision, Discard, Hold } from "./events.ts";
import type { Terms } from "./next.ts";
import type { Call, ModelTraits } from "./ports.ts";
import type { State } from "./state.ts";
import type { Step } from "./step.ts";
import type { Progress, Toolset, Vars } from "./toolset.ts";

export interface PendingCall extends Call, Pick<Hold, "reason" | "rule"> {
  /** The same tool and arguments were sent before, and nobody knows whether that took effect. */
  repeatsUnknown: boolean;
}

/**
 * `always` holds for this tool in this conversation. `later` pauses the run, which needs a journal. `input` approves
 * with these changes, and `by` says who did.
 */
export type Verdict =
  | boolean
  | "always"
  | "later"
  | { reject: string; by?: string }
  | { input: JsonObject; by?: string }
  | { by: string };

export interface ApproveContext {
  signal: AbortSignal;
  vars: Vars;
  /** Rejects with the reason, if these changes to the input would be refused. */
  check(changes: JsonObject): Promise<unknown>;
}

export type Approve = (call: PendingCall, context: ApproveContext) => Awaitable<Verdict>;

/** The caller's own code. A throw from any of these ends the run, and is the outcome's `cause`. */
export interface Hooks {
  approve?: Approve;
  onText?(delta: string): void;
  /** The text so far of this reply is void, because the reply broke or was discarded. */
  onDiscard?(): void;
  onProgress?(call: Call, progress: Progress): void;
  contFunc?(response: Message): Awaitable<boolean | void>;
}

export interface Run extends Terms, Hooks {
  signal: AbortSignal;
  /** Stops a write that is under way. */
  writeSignal: AbortSignal;
  /** How the `approve` hook's decisions are recorded. */
  decider: Pick<Decision, "how"> & { by?: string };
  liveTools(): Promise<Toolset>;
  /** The tools from last time, while they may still be taken for the live ones. */
  guessTools(): Toolset | undefined;
  /** Whether a later request is likely to read this one's messages from the cache. */
  cachesHistory(state: State): boolean;
  /** Nobody has to see a reply before its reads start. */
  readsAhead: boolean;
  /** toolloop's own choices. A replay takes them from its record. */
  next(state: State, terms: Terms): Step;
  whyDiscard(state: State, reply: Message, traits: ModelTraits): Discard | undefined;
}

export interface Ended extends Outcome {
  waiting?: string[];
}
