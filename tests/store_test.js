import assert from "node:assert/strict";
import { appendFileSync, readdirSync, renameSync, utimesSync } from "node:fs";
import process from "node:process";
import { FileStore } from "../mod.ts";
import { refunds } from "./support/api.js";
import { posix, RUN, scenario, until } from "./support/sandbox.js";
import { storeSuite } from "./support/store_suite.js";

storeSuite("files", (box) => ({ logDir: box.path("records") }));

scenario("a day's count is of the last 24 hours, across midnight and across processes", async (box) => {
  const { now } = Date;
  box.onClose(() => Date.now = now);
  const fits = async (time) => {
    Date.now = () => Date.parse(`2027-01-${time}Z`);
    return await new FileStore(box.dir).charge(time, [{ counter: "c", amount: 1, max: 1, per: "day" }], "take") < 0;
  };
  assert.deepEqual([await fits("01T22:00"), await fits("02T01:00"), await fits("02T21:59"), await fits("02T22:01")], [
    true,
    false,
    false,
    true,
  ]);
});

scenario("a count whose last line was torn by a crash goes on", async (box) => {
  const fits = async (call) =>
    await new FileStore(box.dir).charge(call, [{ counter: "c", amount: 1, max: 2, per: "batch" }], "take") < 0;
  await fits("a");
  appendFileSync(box.path("counts/c.jsonl"), '{"at":1');
  assert.deepEqual([await fits("b"), await fits("c")], [true, false]);
});

scenario("a paused process that lost its lock to another machine sends nothing more", async (box) => {
  box.shop({ refund: {} });
  box.replies({ content: refunds(1), delayMs: 300 });
  const paused = box.toolloop([...RUN, "--allow", "*", "Go"]);
  await until(() => box.api.count);
  process.kill(paused.pid, "SIGSTOP");
  // To a process elsewhere, its lock is that of a machine that has long been silent.
  const [lock] = readdirSync(box.path("logs/locks")).map((name) => box.path(`logs/locks/${name}`));
  utimesSync(lock, 0, 0);
  renameSync(lock, lock.replace(/\.\w+(?=-\d+-\d*-\d+\.lock$)/, ".elsewhere"));
  await box.run(0, "--allow", "*", "--continue");
  process.kill(paused.pid, "SIGCONT");
  assert.match((await paused).stderr, /no longer holds/);
  assert.deepEqual(box.paid, [1]);
  await box.exits(0, ["replay", "last"]);
}, { when: posix });
