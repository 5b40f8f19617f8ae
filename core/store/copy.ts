// Events that were recorded elsewhere, added to a conversation in this store.
import { usageError } from "../base/outcome.ts";
import type { Entry } from "../loop/events.ts";
import { apply, fold } from "../loop/fold.ts";
import type { View } from "../loop/recorder.ts";
import type { Store } from "./store.ts";

/** `entries` is the whole journal. Adds what the store lacks of it, and gives that. */
export async function copyJournal(
  store: Store | undefined,
  id: string,
  entries: Entry[],
  view?: View,
): Promise<Entry[]> {
  if (!store) return entries;
  const lease = await store.open(id);
  try {
    const known = [...lease.past];
    const state = fold(known);
    if (known.length && !state.home) throw usageError(`${id} is a local conversation, and not on a cluster.`);
    const added = entries.slice(known.length);
    for (const entry of added) {
      lease.append(entry, state);
      apply(state, entry);
      view?.(entry, state);
    }
    await lease.flush();
    return added;
  } finally {
    await lease.close();
  }
}
