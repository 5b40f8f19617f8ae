// A cluster's journal, copied into the local log folder so that `logs` and `replay` work on it.
import { usageError } from "../base/outcome.ts";
import type { Entry } from "../loop/events.ts";
import { apply, fold } from "../loop/fold.ts";
import { openRecording } from "../recording.ts";

/** Adds what the local copy lacks, and gives those entries. */
export async function copyJournal(
  id: string,
  entries: Entry[],
  logDir: string | undefined,
  warn: (text: string) => void,
): Promise<Entry[]> {
  const { journal, views, past, release } = openRecording(id, logDir, warn);
  try {
    const known = [...past], state = fold(known), added = entries.slice(known.length);
    if (known.length && state.home !== "cluster") {
      throw usageError(`${id} is a local conversation. Leave out --cluster.`);
    }
    for (const entry of added) {
      journal?.append(entry);
      apply(state, entry);
      for (const view of views) view(entry, state);
    }
    return added;
  } finally {
    await release();
  }
}
