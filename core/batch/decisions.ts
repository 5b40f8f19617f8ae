// Which rows' calls a decision on a batch covers.
import { fieldsOf } from "../base/json.ts";
import { usageError } from "../base/outcome.ts";
import type { Settlement } from "../options.ts";
import type { Ledger, Task } from "./ledger.ts";

/** Settles the calls that have been listed: all of them, those up to one `listing`, or those of `rows` or `calls`. */
export interface BatchDecision extends Settlement {
  rows?: string[];
  listing?: number;
}

/** A decision covers only calls that have been listed, so that running it again cannot settle a later one unseen. */
export function decisionFor(ledger: Ledger, { id }: Task, decision?: BatchDecision): Settlement | undefined {
  if (!decision) return undefined;
  const { rows, listing = Infinity, ...settlement } = decision;
  if (rows && !rows.includes(id)) return undefined;
  const isNamed = (call: string) => decision.calls?.includes(call) ?? true;
  const wasListed = (call: string) => (ledger.listingOf(id, call) ?? NaN) <= listing;
  const waiting = ledger.rows.get(id)?.standing?.waiting_calls ?? [];
  const calls = waiting.map((call) => call.id).filter((call) => isNamed(call) && wasListed(call));
  return calls.length ? { ...settlement, calls } : undefined;
}

export function checkDecision(ledger: Ledger, pending: Task[], decision: BatchDecision): void {
  const { calls = [], rows = [], verdict } = decision;
  const covered = pending.flatMap((row) =>
    (decisionFor(ledger, row, decision)?.calls ?? []).map((call) => ({ row: row.id, call }))
  );
  const stray = calls.find((id) => !covered.some(({ call }) => call === id)) ??
    rows.find((id) => !covered.some(({ row }) => row === id));
  if (stray !== undefined) throw usageError(`"${stray}" is not waiting for a decision.`);
  if (!pending.length) throw usageError("No row is waiting for a decision.");
  if (fieldsOf(verdict).input && covered.length !== 1) {
    throw usageError(`A change is for one call, and this would settle ${covered.length}. Name the call.`);
  }
}
