// The Store port: journals, the lease on each, and the counts of the limits that conversations share.
import type { Awaitable } from "../base/abort.ts";
import { type Ending, ToolloopError, usageError } from "../base/outcome.ts";
import type { Entry, Totals } from "../loop/events.ts";
import type { Counts, Journal } from "../loop/ports.ts";
import { type State, totalsOf } from "../loop/state.ts";

/** A conversation in brief. */
export interface Overview extends Totals {
  id: string;
  changedAt: number;
  /** `unfinished`: it is running, or it was killed. */
  outcome: Ending | "unfinished" | "damaged";
}

export interface Query {
  /** Only the conversations of agents with these names. */
  agents?: string[];
  /** `served`: a server was running it, and has not seen it to an end. */
  only?: "waiting" | "unknown" | "served";
  /** Text that is somewhere in its journal, in any letter case. */
  mentions?: string;
  changedSince?: number;
}

/** A conversation that this process holds, until `close`. */
export interface Lease extends Journal {
  past: Iterable<Entry>;
  close(): Awaitable<void>;
}

export interface DailyCost {
  day: string;
  agent: string;
  model: string;
  usd: number;
}

export interface Store extends Counts {
  /** Where it is, for messages. */
  readonly place: string;
  /** Throws `busy` while another holds it. A conversation that does not exist has no past. */
  open(id: string): Awaitable<Lease>;
  read(id: string): Awaitable<Iterable<Entry>>;
  /** The id that a whole id, its start, or `last` stands for. */
  find(given: string): Awaitable<string>;
  /** Most recently used first. */
  list(query?: Query): Iterable<Overview> | AsyncIterable<Overview>;
  isBusy(id: string): Awaitable<boolean>;
  /** Removes a conversation, unless it is in use or has changed since. One with a key stays known to `wasPruned`. */
  remove(overview: Overview): Awaitable<boolean>;
  wasPruned(id: string): Awaitable<boolean>;
  dailyCosts(fromDay: string, agents?: string[]): Awaitable<DailyCost[]>;
  /** Holds every conversation whose id has this ending, where that is cheaper than a lease for each. */
  holdAll?(ending: string): () => void;
  /** Readies it for many lists, as a server needs. */
  keepIndexed?(): Promise<void>;
  close(): Awaitable<void>;
}

export const overviewOf = (state: State, changedAt: number): Overview => (
  { ...totalsOf(state), id: state.id, changedAt, outcome: state.outcome?.kind ?? "unfinished" }
);

export const isStillServed = ({ served, outcome }: Overview): boolean =>
  !!served && (outcome === "unfinished" || outcome === "terminated");

/** `matches` are the ids that `given` could stand for. */
export function theOneMeant(given: string, matches: string[], place: string): string {
  if (matches.length === 1) return matches[0];
  if (matches.length) throw usageError(`Several conversations start with "${given}". Give more of the id.`);
  if (given === "last") throw usageError(`There are no conversations in ${place}. Check the logDir setting.`);
  throw usageError(`There is no conversation "${given}" in ${place}. "toolloop logs" lists them.`);
}

export const lostLease = (id: string, place: string): ToolloopError =>
  new ToolloopError(
    "failed",
    `This process no longer holds ${id} in ${place}: another has taken it over, or its record was removed. It has stopped, and sends nothing more.`,
  );

/** As it stands in a journal. */
export const asRecorded = (text: string): string => JSON.stringify(text).slice(1, -1);
