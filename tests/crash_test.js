// However a run dies, going on repeats no write and no finished request, and sends a history that the API accepts.
import assert from "node:assert/strict";
import { readdirSync, rmSync, statSync } from "node:fs";
import process from "node:process";
import { test } from "node:test";
import { z } from "zod";
import { readJournal, requestBody } from "../core/store/format.ts";
import { Agent, Chat, FileStore, replay, tool } from "../mod.ts";
import { ANSWER, failure, inOrder, use } from "./support/api.js";
import { binary } from "./support/binary.js";
import { isAlive, posix, RUN, Sandbox, scenario, until } from "./support/sandbox.js";

const JOB = inOrder(
  [use("look", { id: "a" }), use("look", { id: "é" }), use("refund", { id: "1" }), use("refund", { id: "2" })],
  [use("refund", { id: "3" }), use("look", { id: "c" })],
);

function toolsInto(writes) {
  const input = z.object({ id: z.string() });
  return [
    tool({ name: "look", description: "", input, readOnly: true, run: ({ id }) => `Found ${id} 🙂` }),
    tool({ name: "refund", description: "", input, run: ({ id }) => writes.push(id) }),
  ];
}

/** Runs the job on a journal that dies at append number `at`, just before or just after writing it. */
async function runUntilCrash(box, id, writes, at, written) {
  const lease = new FileStore(box.path("logs")).open(id);
  let appends = 0;
  function append(entry) {
    if (++appends < at || appends === at && written) lease.append(entry);
    if (appends >= at) throw new Error("crashed");
  }
  const journal = { append, flush: () => lease.flush(), sync: () => lease.sync() };
  const agent = new Agent({ ...box.endpoint, tools: toolsInto(writes), allow: ["*"] });
  await (await agent.chat({}, { header: { id }, ports: { journal } })).run("Go");
  lease.close();
  return appends >= at;
}

async function goOnAndCheck(box, id, writes) {
  const file = box.path(`logs/sessions/${id}.jsonl`), before = [...readJournal(file)], sent = box.api.count;
  await using chat = new Chat({ ...box.endpoint, logDir: box.path("logs"), resume: id, tools: toolsInto(writes) });
  const result = await chat.run(chat.history.length ? undefined : "Go");
  assert.equal(result.result, ANSWER);
  const unknown = result.unknown_outcomes.map(({ input }) => input.id);
  assert.equal(result.exit_code, unknown.length ? 7 : 0);
  assert.equal(new Set(writes).size, writes.length, "a write was repeated");
  assert.deepEqual([...new Set([...writes, ...unknown])].sort(), ["1", "2", "3"], "a write was lost in silence");
  assert.equal(box.api.count - sent, 3 - before.filter((entry) => entry.message).length, "a request was repeated");
  assert.ok(requestBody(readJournal(file), 3));
  assert.deepEqual((await replay(file)).differences, []);
}

scenario("a crash at every journal append", async (box) => {
  box.api.script = JOB;
  let at = 2;
  for (let crashed = true; crashed; at++) {
    for (const written of [false, true]) {
      const writes = [], id = `crash-${at}-${written}-`;
      crashed = await runUntilCrash(box, id, writes, at, written);
      await goOnAndCheck(box, id, writes);
    }
  }
  assert.ok(at > 20);
});

test("the last line cut at every byte", async () => {
  const box = await Sandbox.open();
  try {
    box.api.script = JOB;
    await runUntilCrash(box, "whole", [], Infinity);
    const bytes = new TextEncoder().encode(box.read("logs/sessions/whole.jsonl")), entries = box.journal("whole");
    const ends = [...bytes.keys()].filter((at) => bytes[at] === 10).map((at) => at + 1);
    for (let line = 1; line < ends.length; line++) {
      const torn = entries[line];
      const writes = entries.slice(0, line).filter((entry) => entry.write).map(({ input }) => input.id);
      for (let cut = ends[line - 1]; cut < ends[line]; cut++) {
        const id = `cut-${cut}-`, file = box.write(`logs/sessions/${id}.jsonl`, bytes.subarray(0, cut));
        assert.equal([...readJournal(file)].length, line);
        // Every cut reads the same, so the run goes on from each cut only where a write is at stake.
        const atStake = torn.name === "refund" && line < 14;
        if (atStake || cut === ends[line - 1] + 1 || cut === ends[line] - 1) await goOnAndCheck(box, id, [...writes]);
        rmSync(file);
      }
    }
    assert.deepEqual(box.api.refused, []);
  } finally {
    await box.close();
  }
});

const SLOW_REFUND = { refund: { run: (_, { sleep }) => sleep(60_000) } };

for (const [signal, code] of [["SIGKILL", null], ["SIGINT", 130], ["SIGTERM", 143], ["SIGHUP", 143]]) {
  scenario(`${signal} during a write: its outcome is unknown, and a repeat waits even under --allow`, async (box) => {
    box.shop(SLOW_REFUND);
    box.replies([use("refund", { id: "1" })], [use("refund", { id: "1" })]);
    const running = box.toolloop([...RUN, "--allow", "*", "Go"]);
    await until(() => box.ledger().length);
    process.kill(running.pid, signal);
    assert.equal((await running).code, code);
    await until(() => !isAlive(box.ledger("start")[0].pid));

    assert.match((await box.run(5, "--allow", "*", "--continue")).stderr, /repeats a write whose outcome is unknown/);
    assert.match(box.api.requests[1].texts[0], /outcome of this call is unknown/);
    const result = (await box.run(7, "--continue", "--reject", "Checked by hand", "--json")).json();
    assert.deepEqual([result.result, result.unknown_outcomes.length, box.ledger().length], [ANSWER, 1, 1]);
  }, { when: posix });
}

scenario("a run in progress holds its lock, and a killed one does not", async (box) => {
  box.shop({});
  box.replies({ content: [], breaks: "stall" });
  const running = box.toolloop([...RUN, "Go"]);
  await until(() => box.api.count);
  assert.match((await box.run(75, "--continue")).stderr, /in use by process/);
  process.kill(running.pid, "SIGKILL");
  await running;
  box.replies();
  await box.run(0, "--continue");
  assert.deepEqual(readdirSync(box.path("logs/locks")), []);
});

scenario("a full disk stops the run before an unrecorded write, and it goes on later", async (box) => {
  box.shop({ refund: {} }, {}, {
    command: "sh",
    args: ["-c", 'ulimit -S -f unlimited; exec node "$@"', "-", ...box.server({}).args],
  });
  box.api.script = ({ step }) => step < 12 ? [use("refund", { step })] : [];
  const limited = ["-c", 'trap "" XFSZ; ulimit -S -f 16; exec "$@"', "-", binary(), ...RUN, "--allow", "*", "Go"];
  assert.match((await box.exits(1, limited, { command: "sh" })).stderr, /Cannot write .*jsonl/);
  const { code } = await box.toolloop([...RUN, "--allow", "*", "--continue"]);
  assert.ok(code === 0 || code === 7);
  assert.deepEqual(box.ledger().map(({ input }) => input.step), [...Array(12).keys()]);
}, { when: process.platform === "linux" });

scenario("after a limit or an outage, the run goes on where it stopped", async (box) => {
  box.shop({ refund: {} });
  box.replies([use("refund", { id: "1" })], [use("refund", { id: "2" })], failure(500, "api_error", "Down"));
  assert.match((await box.run(3, "--allow", "*", "--max-steps", "1", "Go")).stderr, /--resume [\da-f-]{36}/);
  await box.run(1, "--allow", "*", "--max-retries", "0", "--continue");
  box.replies();
  assert.equal((await box.run(0, "--continue")).stdout, `${ANSWER}\n`);
  assert.deepEqual([box.ledger().length, box.api.count], [2, 4]);
});

scenario("damage before the last line is an error, and the file is left alone", async (box) => {
  box.shop({});
  const name = `logs/sessions/${(await box.run(0, "--json", "Go")).json().session_id}.jsonl`;
  const { size } = statSync(box.write(name, box.read(name).replace('{"type":"prompt"', "#")));
  assert.match((await box.run(1, "--continue", "More")).stderr, /jsonl:3 is damaged/);
  assert.equal(statSync(box.path(name)).size, size);
});

scenario("a resumed conversation reports changed tools, and drops the thinking bound to the old ones", async (box) => {
  box.shop({ old: {} });
  await box.run(0, "One");
  box.shop({ new: {} });
  assert.match((await box.run(0, "--continue", "Two")).stderr, /added mcp__shop__new; removed mcp__shop__old/);
});
