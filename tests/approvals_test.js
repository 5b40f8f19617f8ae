// A write runs only if a rule or a person allowed that call: that input, on that server, as it was shown.
import assert from "node:assert/strict";
import { userInfo } from "node:os";
import { z } from "zod";
import { Agent, Chat, tool } from "../mod.ts";
import { refunds, use } from "./support/api.js";
import { DESK, posix, scenario } from "./support/sandbox.js";

function toolsInto(ran) {
  return ["refund", "drop"].map((name) =>
    tool({ name, description: "", input: z.looseObject({}), run: () => ran.push(name) })
  );
}

const printedCommand = ({ stderr }) => /To approve[^\n]*\n {2}(.*)/.exec(stderr)[1];

scenario("the hook sees the calls behind one that it put off, and its no stands", async (box) => {
  const ran = [];
  const approve = ({ name }) => name === "drop" ? { reject: "Never" } : "later";
  box.replies([use("refund"), use("drop")]);
  await using chat = new Chat({ ...box.endpoint, tools: toolsInto(ran), approve, logDir: box.path("logs") });
  assert.deepEqual((await chat.run("Go")).waiting_calls.map(({ name }) => name), ["refund"]);
  await chat.run(undefined, { decision: { verdict: true } });
  assert.deepEqual(ran, ["refund"]);
});

scenario("a call that was shown as waiting still waits in a chat that allows everything", async (box) => {
  const ran = [];
  const options = { ...box.endpoint, tools: toolsInto(ran), logDir: box.path("logs") };
  box.replies([use("refund")]);
  const first = new Chat({ ...options, allow: [] });
  await first.run("Go");
  await first.close();
  await using second = new Chat({ ...options, resume: first.id });
  assert.equal(second.waiting.length, 1);
  assert.deepEqual([(await second.run()).exit_code, ran], [5, []]);
});

scenario("a deny is lifted neither by configure nor by resuming without it", async (box) => {
  const ran = [];
  const options = { ...box.endpoint, tools: toolsInto(ran), logDir: box.path("logs") };
  box.api.script = ({ results }) => results.length ? [] : [use("drop"), use("refund")];
  const first = new Chat({ ...options, deny: ["drop"] });
  first.configure({ deny: ["refund"] });
  await first.run("Go");
  await first.close();
  await using second = new Chat({ ...options, resume: first.id });
  await second.run("Again");
  assert.deepEqual([ran, box.api.count], [[], 4]);
});

scenario("an Agent allows no write by default, and tells a library user of no flag", async (box) => {
  const ran = [];
  box.replies([use("refund")]);
  await using agent = new Agent({ ...box.endpoint, tools: toolsInto(ran) });
  const errors = [await agent.run("Go"), await agent.run("Go", { maxSteps: 0 }), await agent.run("Go", { key: "k" })];
  assert.deepEqual([ran, errors.map(({ exit_code }) => exit_code)], [[], [1, 3, 2]]);
  for (const { error } of errors) assert.doesNotMatch(error, /--\w/);
});

scenario("an approval is for one server: a new address asks again, and a rotated secret does not", async (box) => {
  const config = (DATABASE, API_TOKEN) => box.shop({ refund: {} }, {}, { env: { DATABASE, API_TOKEN } });
  box.replies(refunds(1));
  config("staging", "first-made-up-token-0123");
  const stale = printedCommand(await box.run(5, "Go"));
  config("production", "first-made-up-token-0123");
  const asked = await box.shell(5, stale);
  assert.match(asked.stderr, /config has changed/);
  await box.shell(2, stale);
  assert.deepEqual(box.paid, []);
  config("production", "second-made-up-token-4567");
  await box.shell(0, printedCommand(asked));
  assert.deepEqual(box.paid, [1]);
}, { when: posix });

scenario("a read that comes back from a restart as a write is not sent", async (box) => {
  const before = ({ spec, fs }) =>
    spec.tools.look.read = fs.readFileSync(spec.ledger, "utf8").split('"start"').length < 3;
  box.shop({ look: {}, crash: { read: true, run: (_, { process }) => process.exit(1) } }, { before });
  box.replies([use("crash")], [use("look")]);
  await box.run(0, "Go");
  assert.deepEqual([box.ledger().map(({ name }) => name), box.ledger("start").length], [["crash"], 2]);
  assert.match(box.api.requests[2].texts[0], /no longer marks this tool as a read/);
});

scenario("a batch's printed command is safe to run twice", async (box) => {
  box.desk();
  box.write("in.csv", "id\n1\n2");
  box.replies(refunds(1), refunds(2));
  const command = printedCommand(
    await box.exits(5, ["batch", ...DESK, "--input", "in.csv", "--output", "out.jsonl", "{{id}}"]),
  );
  const later = await box.shell(5, command);
  await box.shell(5, command);
  assert.deepEqual(box.paid, [1, 1]);
  await box.shell(0, printedCommand(later));
  assert.deepEqual(box.paid, [1, 1, 2, 2]);
}, { when: posix });

scenario("an edit must fit the schema and the rules, and Claude and the record are told of it", async (box) => {
  box.desk('rules: [{ deny: "*refund", when: input.dollars > 500 }]');
  box.replies(refunds(450));
  const [{ id }] = (await box.job(5, "Go")).waiting_calls;
  const edit = (code, json, ...flags) =>
    box.job(code, "--continue", "--approve", "--call", id, "--edit", json, ...flags);
  for (const json of ['{"dollars": "lots"}', '{"dollars": 600}', '{"dolars": 200}']) {
    assert.match((await edit(2, json)).error, /still waits/);
  }
  await edit(0, '{"dollars": 200}', "--by", "finance");
  assert.deepEqual(box.paid, [200]);
  assert.match(box.api.requests[1].texts[0], /changed dollars.*450.*200/);
  const { decision } = (await box.exits(0, ["logs", "show", "last", "--json"])).json().cycles[0].tool_calls[0];
  assert.deepEqual([decision.by, decision.how, decision.input], ["finance", "flag", { dollars: 200 }]);
});

scenario("an edit must name its call when several wait", async (box) => {
  box.desk();
  box.replies(refunds(100, 200));
  await box.job(5, "Go");
  assert.match((await box.job(2, "--continue", "--approve", "--edit", '{"dollars": 5}')).error, /Name the call/);
  assert.deepEqual(box.paid, []);
});

scenario("the command that approved twins cannot send the second once the first is unknown", async (box) => {
  box.shop({ refund: { run: (_, { process }) => process.exit(1) } });
  box.replies(refunds(1, 1));
  const [, twin] = (await box.run(5, "--json", "Go")).json().waiting_calls;
  await box.run(5, "--continue", "--approve");
  assert.match((await box.run(2, "--continue", "--approve", "--call", twin.id)).stderr, /now waits as/);
  assert.deepEqual(box.paid, [1]);
});

scenario("who decides is the system's user unless named, and a replay claims no approval", async (box) => {
  box.desk();
  box.replies(refunds(1));
  await box.job(5, "Go");
  await box.job(0, "--continue", "--approve");
  assert.ok((await box.exits(0, ["logs", "show", "last"])).stdout.includes(userInfo().username));
  await box.job(0, "--allow", "*", "Go");
  assert.doesNotMatch((await box.exits(0, ["replay", "last"])).stderr, /approved/i);
});

scenario("anything from a hook but a clear yes is a no", async (box) => {
  const ran = [];
  box.replies([use("refund")]);
  for (const verdict of [undefined, "yes", 1, {}, { approved: false }, { input: null, by: "desk" }]) {
    const { tool_calls } = await new Chat({ ...box.endpoint, tools: toolsInto(ran), approve: () => verdict }).run("Go");
    assert.deepEqual([tool_calls[0].status, ran], ["rejected", []]);
  }
});

scenario(
  "whoever is asked about a write is told that it would pass a limit, and a new max keeps the count",
  async (box) => {
    const limitTo = (max) => box.desk(`rules: [{ limit: "*refund", max: ${max}, per: day }]`);
    box.replies(refunds(1));
    limitTo(2);
    for (const _ of [1, 2]) await box.job(0, "--allow", "*refund", "Go");
    limitTo(1);
    assert.match((await box.job(5, "Go")).waiting_calls[0].reason, /would pass/);
  },
);

scenario("always is an allow, so a limit still holds", async (box) => {
  const ran = [];
  const reasons = [];
  const approve = ({ reason }) => reasons.push(reason) === 1 && "always";
  box.replies(refunds(1, 2, 3));
  await new Chat({
    ...box.endpoint,
    tools: toolsInto(ran),
    approve,
    rules: [{ limit: "refund", max: 2, per: "conversation" }],
  }).run("Go");
  assert.deepEqual([ran.length, reasons.length], [2, 2]);
  assert.match(reasons[1], /limit refund to 2 calls/);
});

scenario("a throw in a hook keeps its stack, and is not retried", async (box) => {
  const thrown = new Error("A bug of mine");
  const throws = () => {
    throw thrown;
  };
  box.replies([{ type: "text", text: "Well" }, use("refund")]);
  for (const hooks of [{ onText: throws }, { approve: throws }]) {
    const chat = new Chat({ ...box.endpoint, tools: toolsInto([]), ...hooks });
    await assert.rejects(Array.fromAsync(chat.toolloop("Go")), (error) => error.cause === thrown);
  }
  assert.equal(box.api.count, 2);
});
