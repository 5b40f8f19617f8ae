// What every store must do. `placeOf(box)` gives the options that name an empty one.
import assert from "node:assert/strict";
import process from "node:process";
import { storeOf } from "../../core/wiring.ts";
import { ANSWER, refunds, use } from "./api.js";
import { DESK, jsonLines, posix, scenario, until } from "./sandbox.js";

const RULES = 'rules: [{ allow: "*refund", when: input.dollars < 100 }, { limit: "*refund", max: 3, per: day }]';

export function storeSuite(name, placeOf) {
  /** `open()` gives the store as one more process would have it. */
  const withStore = (title, body, options) =>
    scenario(`${name}: ${title}`, async (box) => {
      const place = await placeOf(box);
      box.desk(`${RULES}\n${Object.entries(place).map(([key, value]) => `${key}: ${value}`).join("\n")}`);
      await body(box, () => {
        const store = storeOf(place);
        box.onClose(() => store.close());
        return store;
      });
    }, options);

  withStore("a conversation has one holder at a time", async (_, open) => {
    const [first, second] = [open(), open()];
    const lease = await first.open("one");
    for (const store of [first, second]) await assert.rejects(async () => await store.open("one"), { kind: "busy" });
    assert.deepEqual([await second.isBusy("one"), await second.isBusy("other")], [true, false]);
    await lease.close();
    await (await second.open("one")).close();
    assert.deepEqual(await Array.fromAsync(second.list()), []);
  });

  withStore("a count is never passed by those who race for it, and a call is counted once", async (_, open) => {
    const stores = [open(), open(), open()];
    const charge = (at, amount, mode = "take") =>
      stores[at % 3].charge(`call ${at}`, [{ counter: "c", amount, max: 1, per: "day" }], mode);
    const refused = await Promise.all(Array.from({ length: 30 }, (_, at) => charge(at, 0.1)));
    assert.equal(refused.filter((index) => index < 0).length, 10);
    assert.deepEqual([await charge(refused.indexOf(-1), 0.1), await charge(31, 0, "peek")], [-1, -1]);
    await charge(32, 5, "force");
    assert.equal(await charge(33, 0, "peek"), 0);
  });

  withStore("a refused call takes nothing from its other counts", async (_, open) => {
    const [roomy, full] = [{ counter: "roomy", amount: 1, max: 1, per: "batch" }, {
      counter: "full",
      amount: 1,
      max: 0,
      per: "day",
    }];
    const store = open();
    assert.deepEqual([await store.charge("a", [roomy, full], "take"), await store.charge("b", [roomy], "take")], [
      1,
      -1,
    ]);
  });

  withStore("each agent has its own day's count", async (box) => {
    box.replies(refunds(1, 2, 3));
    await box.job(0, "Go");
    await box.job(5, "Go");
    box.write("desk.md", box.read("desk.md").replace("name: desk", "name: other"));
    await box.job(0, "Go");
  });

  withStore("a conversation that has gone on since it was listed is not removed", async (box, open) => {
    await box.job(0, "Go");
    const store = open();
    const [listed] = await Array.fromAsync(store.list());
    await box.job(0, "--continue", "More");
    assert.equal(await store.remove(listed), false);
    assert.equal(await store.remove((await Array.fromAsync(store.list()))[0]), true);
  });

  withStore("every command that reads or writes the record works on it", async (box) => {
    const logs = (...words) => box.exits(0, ["logs", ...words, ...DESK]);
    box.replies(({ prompt }) => [use("look", { id: `né 100%_${prompt}` }), ...refunds(Number(prompt))]);
    const done = await box.job(0, "--key", "small", "20");
    const { session_id } = await box.job(5, "450");
    assert.deepEqual((await logs("--json")).json().map(({ outcome }) => outcome), ["waiting", "success"]);
    assert.equal((await logs("--outcome", "waiting", "--json")).json()[0].waiting_calls[0].input.dollars, 450);
    assert.deepEqual((await logs("why", "né 100%_20", "--json")).json().map((found) => found.session_id), [
      done.session_id,
    ]);
    assert.equal(
      (await logs("show", session_id.slice(0, 8), "--cycle", "1", "--request")).stdout,
      box.api.requests[2].raw,
    );
    await logs("view", "last");
    assert.deepEqual((await logs("prune", "--older-than", "0s", "--json")).json().kept, [session_id]);
    await box.job(2, "--key", "small", "20");

    const { total_cost_usd } = await box.job(0, "--continue", "--approve");
    assert.deepEqual((await logs("cost", "--since", "7d", "--by", "agent", "--json")).json(), [{
      agent: "desk",
      total_cost_usd,
      requests: 2,
    }]);
    await logs("export", "last", "--output", "test.jsonl");
    assert.equal((await box.exits(0, ["replay", "test.jsonl"])).stdout, `${ANSWER}\n`);

    box.write("in.csv", "dollars\n1\n2");
    await box.exits(5, ["batch", ...DESK, "--input", "in.csv", "--output", "out.jsonl", "{{dollars}}"]);
    assert.deepEqual(jsonLines(box.read("out.jsonl")).map(({ exit_code }) => exit_code).sort(), [0, 5]);
    const server = await box.serveAgent();
    assert.equal((await server.ask("/api/waiting")).json().length, 1);
    assert.match((await server.ask("/conversations?q=N%C3%89+100%25_450")).text, new RegExp(session_id));
    assert.match((await server.ask("/cost")).text, /claude-sonnet/);
  });

  withStore("a killed holder's lease is free at once, and its write is not sent again", async (box) => {
    box.shop({ refund: { run: () => new Promise(() => {}) } });
    box.replies(refunds(20));
    const running = box.toolloop(["run", ...DESK, "--key", "k", "Go"]);
    await until(() => box.paid.length);
    await box.job(75, "--key", "k", "Go");
    process.kill(running.pid, "SIGKILL");
    await running;
    await box.job(7, "--key", "k", "Go");
    assert.deepEqual(box.paid, [20]);
  }, { when: posix });
}
