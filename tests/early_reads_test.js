// Reads that start while their reply still streams. Each test looks at what has run when a block has just been sent.
import assert from "node:assert/strict";
import { setTimeout as sleep } from "node:timers/promises";
import { z } from "zod";
import { Chat, replay, tool } from "../mod.ts";
import { oneEach, say, use } from "./support/api.js";
import { scenario, until } from "./support/sandbox.js";

const look = (id) => use("look", { id });

/** Gives the ids that had run when the reply's last block had gone, and those that had at the end. */
async function ranBy(box, content, { start = (chat) => chat.run("Go"), breaks, expected = 0, ...options } = {}) {
  const ran = [];
  let early;
  const define = (name) =>
    tool({
      name,
      description: "",
      input: z.object({ id: z.string() }),
      readOnly: name === "look",
      run: ({ id }) => ran.push(id),
    });
  async function afterBlock(index) {
    if (index < content.length) return;
    await until(() => ran.length >= expected);
    early = [...await sleep(60, ran)];
  }
  box.api.script = oneEach({ content, breaks, afterBlock });
  await using chat = new Chat({
    ...box.endpoint,
    tools: ["look", "pay"].map(define),
    logDir: box.path("logs"),
    ...options,
  });
  await start(chat);
  return { early, ran, id: chat.id };
}

scenario("reads start early up to the first write, and are not made again", async (box) => {
  const { early, ran } = await ranBy(box, [look("a"), look("b"), use("pay", { id: "w" }), look("c")], { expected: 2 });
  assert.deepEqual([early, ran], [["a", "b"], ["a", "b", "w", "c"]]);
});

const NOT_EARLY = {
  "a rule holds it": { rules: [{ ask: "look" }] },
  "a limit counts it": { rules: [{ limit: "look", max: 5, per: "conversation" }] },
  "no step is left": { maxSteps: 0 },
  "the reply may spend the budget": { maxBudgetUsd: 0.001 },
  "contFunc sees the reply first": { start: (chat) => chat.run("Go", { contFunc: () => true }) },
  "the caller iterates": { start: (chat) => Array.fromAsync(chat.toolloop("Go")) },
};

for (const [why, options] of Object.entries(NOT_EARLY)) {
  scenario(`no read starts early when ${why}`, async (box) => {
    assert.deepEqual((await ranBy(box, [look("a"), say("And then")], options)).early, []);
  });
}

scenario("the result of a read is dropped with its reply, and the record says so", async (box) => {
  const { id } = await ranBy(box, [look("a")], { breaks: "drop", expected: 1 });
  assert.deepEqual(box.journal(id).find(({ failure }) => failure).droppedReads, ["toolu_1_0"]);
  assert.equal(box.api.requests[1].raw, box.api.requests[0].raw);
  assert.deepEqual((await replay(box.path(`logs/sessions/${id}.jsonl`))).differences, []);
});

scenario("on remembered tools a read does not wait for a slow server, and a write does", async (box) => {
  const before = async ({ fs, sleep, spec, note }) => {
    while (fs.existsSync(`${spec.ledger}.slow`)) await sleep(10);
    note("call", { name: "the slow server starts" });
  };
  const mcpServers = {
    shop: box.server({ tools: { look: { read: true }, pay: {} } }),
    slow: box.server({ tools: { other: {} }, before }, "slow"),
  };
  box.write("servers.json", { mcpServers });
  await box.run(0, "Remember the tools");
  box.remove("ledger");
  box.write("ledger.slow", "");
  box.replies([use("look")], () => (setTimeout(() => box.remove("ledger.slow"), 200), [use("pay")]));
  await box.run(0, "--allow", "*", "Go");
  assert.deepEqual(box.ledger().map(({ name }) => name), ["look", "the slow server starts", "pay"]);
});
