// Seeded runs that mix replies, server faults, crashes, resumes and decisions, judged by the server's own ledger.
import assert from "node:assert/strict";
import { test } from "node:test";
import { z } from "zod";
import { fold } from "../core/loop/fold.ts";
import { Agent, tool, UnknownOutcome } from "../mod.ts";
import { scriptedModel } from "../testing.ts";
import { breachesOf } from "./support/rules.js";
import { seeded } from "./support/stream.js";

const SEEDS = 300;
const RULES = [
  { deny: "pay", when: "input.dollars == 999" },
  { limit: "pay", when: "input.dollars < 100", max: 4, per: "conversation" },
  { allow: "pay", when: "input.dollars < 100" },
];

/** A store in which a power cut loses all that was not synced, and stops every later step of that run. */
class FragileStore {
  durable = [];
  fuse = Infinity;
  find = (id) => id;

  spend() {
    if (--this.fuse < 0) throw new Error("The power is cut");
  }

  open() {
    const unsynced = [];
    const save = () => this.durable.push(...unsynced.splice(0));
    return {
      past: structuredClone(this.durable),
      append: (entry) => (this.spend(), unsynced.push(JSON.parse(JSON.stringify(entry)))),
      flush: () => this.spend(),
      sync: () => Promise.resolve().then(() => this.spend()).then(save),
      close: () => this.fuse >= 0 && save(),
    };
  }
}

class World {
  store = new FragileStore();
  /** What the server did, and whether its answer got back. */
  ledger = [];
  /** Each yes that a person gave. */
  approvals = [];
  #replies = 0;

  constructor(seed) {
    this.random = seeded(seed);
  }

  pick(...choices) {
    return choices[Math.floor(this.random() * choices.length)];
  }

  #reply = (request) => {
    assert.deepEqual([...breachesOf(request)], []);
    if (++this.#replies > 8) return "Done";
    const call = () => ({
      call: this.pick("look", "pay", "pay"),
      input: { dollars: this.pick(10, "10", 20, 500, 999) },
    });
    return Array.from({ length: this.pick(1, 2, 3) }, call);
  };

  #pay = (input, { id }) => {
    const fate = this.pick("answers", "answers", "answers", "refuses", "is silent", "loses power");
    const said = this.approvals.filter((approval) => approval.id === id && approval.dollars === input.dollars);
    if (fate === "refuses") throw new Error("Not now");
    this.ledger.push({ id, dollars: input.dollars, isLost: fate !== "answers", approvedAt: said.at(-1)?.at });
    if (fate === "loses power") this.store.fuse = 0;
    if (fate === "is silent") throw new UnknownOutcome("No answer");
  };

  /** What a person says about a call that they are shown. */
  #verdict({ id, input }) {
    const verdict = this.pick(true, true, false, { input: { dollars: 300 } }, "later");
    const dollars = verdict === true ? input.dollars : verdict.input?.dollars;
    if (dollars) this.approvals.push({ id: id.split(".")[0], dollars, at: this.ledger.length });
    return verdict;
  }

  /** One process, from its start to its end or its crash. */
  async runOnce() {
    const input = z.object({ dollars: z.number() });
    const tools = [
      tool({ name: "look", description: "", input, readOnly: true, run: () => "Found" }),
      tool({ name: "pay", description: "", input, run: this.#pay }),
    ];
    const isNew = !this.store.durable.length;
    // A resumed run may forget the rules that hold calls back.
    const rules = isNew ? RULES : this.pick(RULES, RULES.slice(-1));
    const approve = this.pick(undefined, (call) => this.#verdict(call));
    const client = scriptedModel(this.#reply);
    const agent = new Agent({ client, tools, rules, approve, store: this.store, onEvent() {} });
    const chat = await agent.chat({ resume: "simulated" });
    const [call] = chat.waiting;
    const verdict = call ? this.#verdict(call) : "later";
    const decision = verdict === "later" ? undefined : { verdict, calls: [call.id] };
    this.store.fuse = this.pick(Infinity, Math.floor(30 * this.random()));
    const result = await chat.run(isNew || !decision && this.random() < 0.1 ? "Go" : undefined, { decision });
    await chat.close();
    assert.ok([0, 5, 7].includes(result.exit_code) || this.store.fuse < 0, result.error);
    return this.store.fuse >= 0 && result.exit_code !== 5 ? result : undefined;
  }
}

function checkPromises({ ledger, store }, result) {
  const ids = ledger.map(({ id }) => id);
  assert.equal(new Set(ids).size, ids.length, "a write was sent twice");
  for (const [at, { dollars, approvedAt }] of ledger.entries()) {
    const lostTwin = ledger.slice(0, at).findLastIndex((earlier) => earlier.isLost && earlier.dollars === dollars);
    const small = ledger.slice(0, at).filter((earlier) => earlier.dollars < 100).length;
    assert.notEqual(dollars, 999, "a denied write ran");
    if (dollars >= 100 || small >= 4) assert.notEqual(approvedAt, undefined, "a write ran unasked");
    if (lostTwin >= 0) assert.ok(approvedAt > lostTwin, "a write that may have been done was repeated unasked");
  }
  const told = result.unknown_outcomes.map(({ id }) => id);
  assert.deepEqual(
    ledger.filter(({ id, isLost }) => isLost && !told.includes(id)),
    [],
    "an unknown outcome was not told",
  );
  assert.deepEqual(
    ids.filter((id) => !fold(store.durable).writes.some((write) => write.id === id)),
    [],
    "a write is not in the record",
  );
}

test("no write is sent twice or unasked, whatever happens", async () => {
  const seen = { writes: 0, lost: 0, approved: 0 };
  for (let seed = 0; seed < SEEDS; seed++) {
    const world = new World(seed);
    try {
      let result;
      for (let runs = 0; !result; runs++) {
        assert.ok(runs < 200, "the job never ends");
        result = await world.runOnce();
      }
      checkPromises(world, result);
    } catch (error) {
      throw new Error(`With the seed ${seed}: ${error.message}`, { cause: error });
    }
    seen.writes += world.ledger.length;
    seen.lost += world.ledger.filter(({ isLost }) => isLost).length;
    seen.approved += world.ledger.filter(({ approvedAt }) => approvedAt !== undefined).length;
  }
  assert.ok(Object.values(seen).every((count) => count > SEEDS / 2), JSON.stringify(seen));
});
