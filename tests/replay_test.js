import assert from "node:assert/strict";
import { replay } from "../mod.ts";
import { ANSWER, say, use } from "./support/api.js";
import { scenario, SERVERS } from "./support/sandbox.js";

const NO_KEY = { env: { ANTHROPIC_API_KEY: undefined } };
const LIVE = ["replay", "last", "--live-tools", ...SERVERS];
const order = { read: true, run: () => JSON.stringify({ price: 1200, at: Date.now(), trace: `req-${Math.random()}` }) };
const IGNORE = ["--ignore", "$.at", "--ignore", "req-[\\d.e-]+"];

async function record(box) {
  box.shop({ order, refund: {} });
  box.replies([use("order", { id: "O1" })], [use("refund", { id: "O1" })]);
  const { session_id } = (await box.run(0, "--allow", "*", "--json", "Refund O1")).json();
  box.remove("ledger");
  return box.write("recorded.jsonl", box.read(`logs/sessions/${session_id}.jsonl`));
}

scenario("a plain replay needs no key and starts no server", async (box) => {
  const file = await record(box);
  assert.equal((await box.exits(0, ["replay", file], NO_KEY)).stdout, `${ANSWER}\n`);
  assert.deepEqual([box.ledger("start"), box.api.count], [[], 3]);
  box.write("recorded.jsonl", box.read("recorded.jsonl").replace('"text":"Refund O1"', '"text":"Refund O2"'));
  assert.match((await box.exits(6, ["replay", file])).stdout, /-.*O1.*\n\+.*O2/);
});

scenario("a conversation with a pause, a rejection and a follow-up replays", async (box) => {
  box.shop({ refund: {} });
  box.replies([use("refund", { id: "1" }), use("refund", { id: "2" })], [use("refund", { id: "3" })]);
  await box.run(5, "Go");
  await box.run(5, "-c", "--reject", "No");
  await box.run(0, "-c", "--model", "claude-opus-5-6", "Forget it");
  await box.exits(0, ["replay", "last"], NO_KEY);
});

scenario("--live-tools compares today's results and definitions, less what is ignored", async (box) => {
  await record(box);
  await box.exits(0, [...LIVE, "--allow", "*", ...IGNORE], NO_KEY);
  assert.match((await box.exits(6, [...LIVE, "--allow", "*"])).stdout, /^\+ +"at"/m);
  box.shop({
    order: { read: true, run: () => '{"at": 1, "price": 1300, "trace": "req-1"}' },
    refund: { description: "New" },
  });
  const { stdout } = await box.exits(6, [...LIVE, "--allow", "*", ...IGNORE]);
  assert.match(stdout, /mcp__shop__refund has changed[^]*^- +"price": 1200,\n\+ +"price": 1300/m);
});

scenario("--live-tools stops at a write, even one that the journal calls a read", async (box) => {
  const file = await record(box);
  box.write("recorded.jsonl", box.read("recorded.jsonl").replace('"readOnly":false', '"readOnly":true'));
  await box.exits(5, ["replay", file, "--live-tools", ...SERVERS]);
  assert.deepEqual(box.ledger().map(({ name }) => name), ["order"]);
  assert.match((await box.exits(2, ["replay", file, "--live-tools"])).stderr, /never says what to start/);
});

scenario("the library call is a regression test for a server", async (box) => {
  const file = await record(box), options = { allow: ["*"], ignore: ["at", "trace"] };
  const against = async (tools) =>
    (await replay(file, { ...options, mcpServers: { shop: box.server({ tools }) } })).differences;
  assert.deepEqual(await against({ order, refund: {} }), []);
  assert.deepEqual((await against({ order })).map(({ what }) => what), ["The tool mcp__shop__refund is gone"]);
});

scenario("--live-model asks again on recorded results, and reports the first call that differs", async (box) => {
  const file = await record(box), again = ["replay", file, "--live-model"];
  await box.exits(0, [...again, "--from", "2", "--model", "claude-opus-5-6"]);
  assert.deepEqual([box.api.requests[3].body.model, box.api.requests[3].texts], [
    "claude-opus-5-6",
    box.api.requests[1].texts,
  ]);

  box.replies([use("order", { id: "O1" })], [say("Hm."), use("refund", { id: "O9" })]);
  const { stdout } = await box.exits(6, [...again, "--from", "1", "Refund my order"]);
  assert.match(stdout, /first call that differs, in cycle 2\n-.*O1.*\n\+.*O9/);
  assert.deepEqual([box.api.requests.at(-1).prompt, box.ledger("start")], ["Refund my order", []]);
  assert.match((await box.run(2, "--resume", "last", "--allow", "*")).stderr, /is a replay/);
});
