// What the loop can be told to do.
import type { Ending, Outcome } from "../base/outcome.ts";
import type { Event } from "./events.ts";
import type { Call, Ruling } from "./ports.ts";

/** A call that the gate has judged, and not denied. */
export type Judged = Call & Exclude<Ruling, { denied: string }>;

export type Step =
  | { do: "record"; event: Event }
  | { do: "request"; afterMs?: number; summarises?: number }
  /** One write, one call that counts against a limit, or any number of other reads. */
  | { do: "run"; calls: Judged[]; write: boolean }
  | { do: "decide"; call: Judged }
  | { do: "end"; outcome: Outcome };

export const endAs = (kind: Ending, message?: string): Step => ({ do: "end", outcome: { kind, message } });

export const toRecord = (event: Event): Step => ({ do: "record", event });
