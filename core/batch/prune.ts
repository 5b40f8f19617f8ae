// Removing old conversations, but none that something still needs.
import { existsSync } from "node:fs";
import { dirname } from "node:path";
import { wasAnswered } from "../base/outcome.ts";
import type { Overview, Store } from "../store/store.ts";
import { Ledger } from "./ledger.ts";
import { kindOf } from "./pool.ts";

export interface Pruned {
  removed: string[];
  kept: string[];
}

/** By state file, the conversations of its rows that are done. */
type DoneRows = Map<string, Set<string>>;

function doneIn(file: string): Set<string> {
  const ledger = new Ledger(file);
  return new Set(
    [...ledger.rows.values()].filter(({ standing }) => kindOf(standing) === "done").map(({ id }) =>
      ledger.sessionOf(id)
    ),
  );
}

/** A row that is not done goes on from its journal, and fails for good without it. */
function batchNeeds({ id, key, batch, home, outcome }: Overview, done: DoneRows): boolean {
  const state = batch?.state;
  if (state !== undefined && existsSync(state)) {
    if (!done.has(state)) done.set(state, doneIn(state));
    return !done.get(state)!.has(id);
  }
  // Version 1 marked a row only by the shape of its id. A state file may also be on another machine.
  const isRow = state === undefined ? !batch && key === undefined && id[14] === "8" : !existsSync(dirname(state));
  return isRow && home !== "trial" && !wasAnswered(outcome);
}

export async function prune(
  store: Store,
  before: number,
  { agents, dryRun }: { agents?: string[]; dryRun?: boolean } = {},
): Promise<Pruned> {
  const pruned: Pruned = { removed: [], kept: [] };
  const done: DoneRows = new Map();
  for await (const overview of store.list({ agents })) {
    if (overview.changedAt >= before) continue;
    // Nobody can tell whether a damaged one waits.
    const isNeeded = overview.waiting || overview.outcome === "damaged" || batchNeeds(overview, done);
    const goes = !isNeeded && (dryRun ? !await store.isBusy(overview.id) : await store.remove(overview));
    pruned[goes ? "removed" : "kept"].push(overview.id);
  }
  return pruned;
}
