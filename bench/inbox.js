// How long the inbox's pages take, in a store of 10,000 conversations and of 100,000. One in 500 waits.
import assert from "node:assert/strict";
import { fold } from "../core/loop/fold.ts";
import { journalText } from "../core/store/format.ts";
import { PostgresStore } from "../mod.ts";
import { query, startPostgres } from "../tests/ci/postgres.js";
import { refunds, use } from "../tests/support/api.js";
import { inSandbox, printTable, range } from "./measure.js";

const PAGES = ["/", "/conversations", "/cost", "/conversations?q=found-nowhere"];
const postgres = await startPostgres();

async function fillPostgres(_, count, journalOf) {
  const url = await postgres.newDatabase();
  const store = new PostgresStore(url);
  await Promise.all(
    range(8).map(async (lane) => {
      for (let n = lane; n < count; n += 8) {
        const entries = journalOf(n);
        const lease = await store.open(entries[0].id);
        const state = fold(entries);
        for (const entry of entries) lease.append(entry, state);
        await lease.close();
      }
    }),
  );
  await store.close();
  await query(url, "ANALYZE");
  return ["--store", url];
}

function fillFiles(box, count, journalOf) {
  for (const n of range(count)) box.write(`logs/sessions/copy-${n}.jsonl`, journalText(journalOf(n)));
  return [];
}

async function msOf(work) {
  const startedAt = performance.now();
  await work();
  return String(Math.round(performance.now() - startedAt));
}

const rows = [["Store", "Conversations", "Start, ms", ...PAGES]];
for (const [name, fill] of [["Files", fillFiles], ["PostgreSQL", fillPostgres]]) {
  for (const count of [10_000, 100_000]) {
    await inSandbox(async (box) => {
      box.desk('rules: [{ allow: "*refund", when: input.dollars < 100 }]');
      box.replies([use("look")], ({ prompt }) => refunds(Number(prompt)));
      const [done, waiting] = [await box.job(0, "5"), await box.job(5, "450")].map(({ session_id }) =>
        box.journal(session_id)
      );
      const journalOf = (n) =>
        (n % 500 ? done : waiting).map((entry, at) => at ? entry : { ...entry, id: `copy-${n}` });
      const flags = await fill(box, count, journalOf);
      let server;
      const row = [name, String(count), await msOf(async () => server = await box.serveAgent(flags))];
      for (const page of PAGES) row.push(await msOf(async () => assert.equal((await server.ask(page)).status, 200)));
      rows.push(row);
      await box.close();
    });
  }
}
postgres.close();
printTable(rows);
