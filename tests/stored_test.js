// What users stored with each released format opens whole. The files in stored/ are never made again.
import assert from "node:assert/strict";
import { cpSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { readJournal, requestBody } from "../core/store/format.ts";
import { replay } from "../mod.ts";
import { ROOT } from "./support/binary.js";
import { jsonLines, scenario, SERVERS } from "./support/sandbox.js";

const stored = (name) => join(ROOT, "tests/stored", name);
const batch = (...words) => ["batch", ...SERVERS, "--input", "in.csv", "--output", "out.jsonl", ...words];

for (
  const [version, answer, cycle, asked] of [[1, /None is open/, 7, /Confirm that none/], [
    2,
    /refunded \$200/,
    3,
    /300 to 200/,
  ]]
) {
  test(`a journal of version ${version} replays, and gives its requests`, async () => {
    const file = stored(`journal-v${version}.jsonl`);
    const report = await replay(file);
    assert.deepEqual(report.differences, []);
    assert.match(report.answer, answer);
    assert.match(requestBody(readJournal(file), cycle).toString(), asked);
  });

  scenario(`a batch state of version ${version} gives its results, with no request`, async (box) => {
    box.shop({ refund: {} });
    box.write("in.csv", "id,text\n000,Broken\n001,Broken");
    cpSync(stored(`batch-v${version}.state`), box.path("out.jsonl.state"));
    await box.exits(0, batch("--id-field", "id", "Ticket {{id}}"));
    const rows = jsonLines(box.read("out.jsonl")).map(({ id, subtype }) => id + subtype);
    assert.deepEqual([rows, box.api.count], [["000success", "001success"], 0]);
  });
}

/** Three rows, with ids made from every column. One is done, and two wait. */
function waitingBatch(box) {
  box.shop({ refund: {} });
  cpSync(stored("waiting-v1"), box.dir, { recursive: true });
  cpSync(stored("waiting-v1/sessions"), box.path("logs/sessions"), { recursive: true });
  return jsonLines(box.read("out.jsonl"));
}

scenario("a batch of version 1 goes on under its old ids, and then outlives a spreadsheet", async (box) => {
  const before = waitingBatch(box);
  assert.match((await box.exits(2, batch("--model", "haiku", "Refund {{order}}"))).stderr, /--model has changed/);
  await box.exits(0, batch("--approve", "Refund {{order}}"));
  box.write("in.csv", "order;date\nO1;03.01.2027\nO2;03.01.2027\nO2;04.01.2027");
  await box.exits(0, batch("Refund {{order}}"));
  assert.deepEqual(jsonLines(box.read("out.jsonl")).map(({ id }) => id), before.map(({ id }) => id));
  assert.deepEqual([box.ledger().map(({ input }) => input.id), box.api.count], [["O2", "O2"], 2]);
});

scenario("a pause of version 1 is listed, shown, approved and replayed", async (box) => {
  const [done, { session_id, waiting_calls: [call] }] = waitingBatch(box);
  assert.equal((await box.exits(0, ["logs", "--outcome", "waiting", "--json"])).json().length, 2);
  assert.match((await box.exits(0, ["logs", "show", done.session_id])).stdout, /Approved/);
  await box.exits(0, ["logs", "view", done.session_id]);
  await box.run(0, "--resume", session_id, "--approve", "--call", call.id);
  await box.exits(0, ["replay", session_id]);
  assert.equal(box.ledger().length, 1);
});

scenario("a shop database of version 1 keeps its orders, and gains refunds", async (box) => {
  cpSync(stored("shop-v1.db"), box.path("shop.db"));
  const call = (code, server, ...words) =>
    box.exits(code, ["call", "--stdio", `toolloop mcp-server ${server} --db shop.db`, ...words]);
  const refund = (code, ...words) => call(code, "refunds", "refund", "order_id=O4", "reason=Scratched", ...words);
  await refund(0, "customer_id=C2", "dollars=400.10");
  assert.match((await refund(1, "customer_id=C2", "dollars=50")).stderr, /Only \$49\.9 of order O4 is left/);
  assert.match((await refund(1, "customer_id=C1", "dollars=1")).stderr, /has no order O4/);
  assert.match((await call(0, "refunds", "list_refunds", "customer_id=C2")).stdout, /"dollars":400\.1/);
  assert.match((await call(0, "orders", "get_order", "order_id=O3")).stdout, /cancelled/);
});
