// Lists and searches over many journals, without reading more of each than the question needs.
import { readFileSync } from "node:fs";
import type { Ending } from "../../base/outcome.ts";
import type { Totals } from "../../loop/events.ts";
import { fold } from "../../loop/fold.ts";
import { totalsOf, waitingCalls } from "../../loop/state.ts";
import { peek, type Stored, storedSessions } from "./folder.ts";
import { parseEntry, readJournal } from "./read.ts";

export interface Listing extends Stored, Totals {
  /** `unfinished`: it is running, or it was killed. */
  outcome: Ending | "unfinished" | "damaged";
  waiting: boolean;
}

/** After these, no call can be waiting. After any other ending, one may still be from an earlier run. */
const SETTLED = new Set<string>(["success", "unknown_outcome"]);

function listingOf(stored: Stored): Listing {
  const tail = peek(stored.file, -8192);
  const last = tail.endsWith("\n") ? parseEntry(tail.slice(tail.lastIndexOf("\n", tail.length - 2) + 1)) : undefined;
  if (last?.type === "end" && (SETTLED.has(last.outcome.kind) || last.waiting.length)) {
    return { ...stored, ...last.totals, outcome: last.outcome.kind, waiting: last.waiting.length > 0 };
  }
  try {
    const state = fold(readJournal(stored.file));
    return {
      ...stored,
      ...totalsOf(state),
      outcome: state.outcome?.kind ?? "unfinished",
      waiting: waitingCalls(state).length > 0,
    };
  } catch {
    return { ...stored, ...totalsOf(fold([])), startedAt: stored.changedAt, outcome: "damaged", waiting: false };
  }
}

/** Most recently used first. */
export function* listSessions(logDir: string): Generator<Listing> {
  for (const stored of storedSessions(logDir)) yield listingOf(stored);
}

/** The sessions whose journal holds this text anywhere, in any field. */
export function* sessionsMentioning(logDir: string, text: string): Generator<Stored> {
  const escaped = JSON.stringify(text).slice(1, -1);
  for (const stored of storedSessions(logDir)) if (readFileSync(stored.file).includes(escaped)) yield stored;
}
