// The migration of a batch's state from version 1, where a row's hash, and so its default id, was of every column.
import type { EntryOf, Event } from "../loop/events.ts";
import type { Store } from "../store/store.ts";
import type { BatchTerms, Known, Ledger } from "./ledger.ts";
import { hashOfPairs, type Row } from "./rows.ts";
import { answerSettings, termsOf } from "./terms.ts";

interface Upgrading {
  ledger: Ledger;
  rows: Row[];
  terms: BatchTerms;
  store?: Store;
  promptOf(row: Row): string;
}

/** Today's terms, with what the old batch is known to have had in their place. */
export async function oldTerms({ ledger, terms, store }: Omit<Upgrading, "rows" | "promptOf">): Promise<BatchTerms> {
  const { template, idField, schema, onCluster } = ledger.terms!;
  const [first] = ledger.rows.keys();
  const settings = first === undefined
    ? undefined
    : (await firstOf(store, ledger.sessionOf(first), "settings"))?.settings;
  return {
    ...terms,
    ...termsOf({ prompt: template, idField, output: schema, cluster: onCluster }),
    ...settings && termsOf(answerSettings(settings)),
  };
}

async function firstOf<T extends Event["type"]>(
  store: Store | undefined,
  id: string,
  type: T,
): Promise<EntryOf<T> | undefined> {
  for (const entry of await store?.read(id) ?? []) if (entry.type === type) return entry as EntryOf<T>;
}

/** Finds each begun row in today's input: by its old hash or, if a spreadsheet has changed that, by its recorded prompt. */
export async function upgrade({ ledger, rows, terms, store, promptOf }: Upgrading): Promise<void> {
  const hasIds = ledger.terms!.idField !== undefined;
  const unmatched = new Set(rows);
  const lost = new Map(ledger.rows);
  const adopt = (known: Known, row: Row) => {
    unmatched.delete(row);
    lost.delete(known.id);
    ledger.save({ id: known.id, hash: row.hash }, {
      result: ledger.resultOf(known.id),
      alias: hasIds ? undefined : row.id,
    });
  };
  for (const row of rows) {
    const oldHash = hashOfPairs(row.pairs);
    const known = lost.get(hasIds ? row.id : oldHash);
    if (known && (known.hash === oldHash || known.hash === row.hash)) adopt(known, row);
  }
  const byPrompt = new Map<string, Row[]>();
  for (const row of lost.size ? unmatched : []) {
    byPrompt.set(promptOf(row), [...byPrompt.get(promptOf(row)) ?? [], row]);
  }
  for (const known of [...lost.values()]) {
    const text = (await firstOf(store, ledger.sessionOf(known.id), "prompt"))?.text;
    const row = byPrompt.get(text ?? "")?.find((one) => unmatched.has(one) && (!hasIds || one.id === known.id));
    if (row) adopt(known, row);
  }
  // Version 1 listed every waiting call at the end of each run, and kept no note of that.
  ledger.markListed();
  await ledger.begin(terms);
}
