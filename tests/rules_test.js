// The gate, limits and keys, through agent files.
import assert from "node:assert/strict";
import process from "node:process";
import { z } from "zod";
import { Agent, tool, ToolloopError } from "../mod.ts";
import { ANSWER, refunds, use } from "./support/api.js";
import { DESK, jsonLines, posix, scenario, SERVERS, until } from "./support/sandbox.js";

const UNDER_100 = '{ allow: "*refund", when: input.dollars < 100 }';
const rules = (...list) => `rules: [${list.join(", ")}]`;
const batch = (...flags) => ["batch", ...DESK, "--input", "in.csv", "--output", "out.jsonl", ...flags];

scenario("deny, ask, limit and allow hold in that order, whatever the file's order", async (box) => {
  box.desk(rules(
    UNDER_100,
    '{ limit: "*refund", sum: input.dollars, max: 50, per: conversation }',
    `{ ask: "*refund", when: 'input.id == "vip"' }`,
    '{ deny: "*refund", when: input.dollars == 13, because: It is unlucky }',
    '{ ask: "*look", when: input.id == vars.private }',
  ));
  const verdictOn = async (...words) =>
    (await box.exits(0, ["call", ...DESK, "--var", "private=P", "--dry-run", "--json", ...words])).json();
  const cases = [
    [["refund", "id=a", "dollars=49.5"], "run", /allowed by/],
    [["refund", "id=a", "dollars=60"], "wait", /would pass the rule "limit/],
    [["refund", "id=vip", "dollars=60"], "wait", /rule "ask/],
    [["refund", "id=vip", "dollars=13"], "deny", /It is unlucky/],
    [["look", "id=a"], "run", /is a read/],
    [["look", "id=P"], "wait", /rule "ask/],
    [["sql", "id=a"], "wait", /not allowed/],
  ];
  for (const [words, verdict, reason] of cases) {
    const judged = await verdictOn(...words);
    assert.equal(judged.verdict, verdict, String(words));
    assert.match(judged.reason, reason);
  }
  assert.match((await box.exits(1, ["call", ...DESK, "refund", "id=a", "dollars=13"])).stderr, /It is unlucky/);
  await box.exits(0, ["call", ...DESK, "refund", "id=vip", "dollars=600"]);
  assert.deepEqual(box.paid, [600]);
});

scenario("an expression that fails takes the safe side, and says so", async () => {
  const tools = [tool({ name: "pay", description: "", input: z.looseObject({}), run() {} })];
  const verdictUnder = async (input, ...rules) => await new Agent({ tools, rules }).judge("pay", input);
  const limit = { limit: "pay", sum: "input.dollars", max: 9, per: "conversation" };
  const failures = [
    [await verdictUnder({}, { deny: "pay", when: "input.dollars > 5" }), "deny"],
    [await verdictUnder({ dollars: "x" }, { allow: "*" }, { ask: "pay", when: "input.dollars > 5" }), "wait"],
    [await verdictUnder({}, { allow: "pay", when: "input.dollars < 5" }), "wait"],
    [await verdictUnder({ dollars: 1 }, { allow: "pay", when: "input.dollars" }), "wait"],
    [await verdictUnder({ dollars: -5 }, { allow: "*" }, limit), "wait"],
  ];
  for (const [{ verdict, reason }, expected] of failures) {
    assert.deepEqual([verdict, /could not be worked out/.test(reason)], [expected, true]);
  }
  const arithmetic = {
    allow: "pay",
    when: "input.price * input.count + 1 <= 100 && input.count / 2 < 1.6 && input.count % 2 == 1",
  };
  assert.equal((await verdictUnder({ price: 32.5, count: 3 }, arithmetic)).verdict, "run");
});

scenario("rules, people and the server all see the mended input", async (box) => {
  const properties = {
    dollars: { type: "number" },
    tags: { type: "array" },
    note: { type: "string" },
    code: { type: "string" },
  };
  box.desk(rules(UNDER_100), { refund: { inputSchema: { type: "object", properties } } });
  box.replies([
    use("refund", { dollars: "5", tags: '["a"]', note: null, code: "007" }),
    use("refund", { dollars: "500" }),
  ]);
  const { waiting_calls: [waiting], session_id } = await box.job(5, "Go");
  assert.deepEqual(box.ledger()[0].input, { dollars: 5, tags: ["a"], code: "007" });
  assert.deepEqual([waiting.input, waiting.rule], [{ dollars: 500 }, "allow *refund when input.dollars < 100"]);
  assert.equal(box.journal(session_id).filter(({ type }) => type === "mend").length, 2);
  const [listed] = (await box.exits(0, ["logs", ...DESK, "--outcome", "waiting", "--json"])).json();
  assert.deepEqual(listed.waiting_calls, [waiting]);
});

scenario("a day's limit holds across processes and folders, and counts what was approved", async (box) => {
  const file = box.desk(rules('{ allow: "*refund" }', '{ limit: "*refund", sum: input.dollars, max: 100, per: day }'));
  box.replies(({ prompt }) => refunds(Number(prompt)));
  const codes = await Promise.all(
    Array.from({ length: 5 }, async () => (await box.toolloop(["run", ...DESK, "30"])).code),
  );
  assert.deepEqual([codes.sort(), box.paid], [[0, 0, 0, 5, 5], [30, 30, 30]]);
  const [{ session_id }] = (await box.exits(0, ["logs", ...DESK, "--outcome", "waiting", "--json"])).json();
  await box.job(0, "--resume", session_id, "--approve");
  await using agent = await Agent.load(file, box.endpoint);
  assert.equal((await agent.run("10")).subtype, "waiting_for_approval");
  assert.match((await box.job(2, "--no-log", "10")).error, /is counted in the record/);
});

scenario("a batch's limit holds across its rows, and not across batches", async (box) => {
  box.desk(`prompt: "{{id}}"\n${rules('{ allow: "*refund" }', '{ limit: "*refund", max: 3, per: batch }')}`);
  box.write("in.csv", "id\n1\n2\n3\n4\n5\n6");
  box.replies(refunds(1));
  assert.match((await box.exits(5, batch())).stderr, /3 done, 0 failed, 3 waiting/);
  await box.exits(5, batch());
  await box.exits(0, batch("--output", "other.jsonl", "--limit", "2"));
  assert.equal(box.paid.length, 5);
});

scenario("a conversation keeps its rules and variables when it is resumed without its agent", async (box) => {
  box.desk(rules('{ ask: "*refund" }', '{ deny: "*sql", when: input.id != vars.customer }'));
  box.replies([use("refund", { dollars: 1 }), use("sql", { id: "C2" }), use("sql", { id: "C1" })], refunds(2));
  await box.job(5, "--var", "customer=C1", "--allow", "*", "Go");
  assert.match((await box.exits(2, ["run", "--continue", "--approve"])).stderr, /agent desk with --agent/);
  await box.run(2, "--continue", "--var", "customer=C2", "--approve");
  await box.run(5, "--continue", "--allow", "*", "--approve");
  assert.deepEqual(box.ledger().map(({ input }) => input), [{ dollars: 1 }, { id: "C1" }]);
});

scenario("a fixed argument is hidden, set from a variable, and cannot be edited", async (box) => {
  const inputSchema = {
    type: "object",
    properties: { tenant: { type: "integer" }, dollars: { type: "number" } },
    required: ["tenant"],
  };
  box.desk();
  box.shop({ refund: { inputSchema }, look: { read: true } }, {}, { fixedArguments: { tenant: "{{customer}}" } });
  box.replies([use("look"), use("refund", { tenant: 9, dollars: 1 })]);
  assert.match((await box.job(2, "Go")).error, /"customer" has no value.*--var/);
  await box.job(5, "--var", "customer=7", "Go");
  await box.job(2, "--continue", "--approve", "--edit", '{"tenant": 9}');
  await box.job(0, "--continue", "--approve");
  assert.deepEqual(box.ledger().map(({ input }) => input), [{}, { tenant: 7, dollars: 1 }]);
  assert.doesNotMatch(JSON.stringify(box.api.requests[0].body.tools), /tenant/);
});

scenario("onWait is told once, and its failure decides nothing", async (box) => {
  box.desk("onWait: cat >> told.jsonl; echo >> told.jsonl; exit 3");
  box.replies(refunds(450));
  const { stderr } = await box.exits(5, ["run", ...DESK, "--key", "k", "Go"]);
  await box.job(5, "--key", "k", "Go");
  assert.match(stderr, /onWait failed/);
  assert.deepEqual(
    jsonLines(box.read("told.jsonl")).map(({ agent, waiting_calls }) => [agent, waiting_calls[0].input]),
    [["desk", { dollars: 450 }]],
  );
}, { when: posix });

scenario("a key runs once: it is busy, then goes on after a kill, then gives its result", async (box) => {
  box.desk(`prompt: "Ticket {{id}}"\n${rules(UNDER_100)}`);
  const flags = ["--key", "ticket-1", "--var", "id=1"];
  box.replies(refunds(20), { content: [], breaks: "stall" });
  const first = box.toolloop(["run", ...DESK, ...flags]);
  await until(() => box.api.count === 2);
  assert.equal((await box.job(75, ...flags)).subtype, "error_busy");
  process.kill(first.pid, "SIGKILL");
  await first;
  box.replies();
  await box.job(0, ...flags);
  const starts = box.ledger("start").length;
  assert.equal((await box.job(0, ...flags)).result, ANSWER);
  assert.deepEqual([box.paid, box.api.count, box.ledger("start").length], [[20], 3, starts]);

  for (const other of [["--var", "id=2"], ["Another prompt"], ["--no-log"]]) await box.job(2, ...flags, ...other);
  await box.exits(0, ["logs", "prune", ...DESK, "--older-than", "0s"]);
  assert.match((await box.job(2, ...flags)).error, /has run, and its record has been pruned/);
  await box.exits(0, ["run", ...SERVERS, "--key", "ticket-1", "Keys belong to an agent"]);
});

scenario("a batch's keys hold whatever the output, and are shared with run", async (box) => {
  box.desk(`prompt: "Ticket {{id}}"\n${rules(UNDER_100)}`);
  box.replies(refunds(20));
  await box.job(0, "--key", "ticket-1", "--var", "id=1");
  box.write("in.csv", "id\n1\n2");
  for (const output of ["a.jsonl", "b.jsonl"]) await box.exits(0, batch("--key", "ticket-{{id}}", "--output", output));
  assert.deepEqual([box.paid.length, jsonLines(box.read("b.jsonl")).map(({ result }) => result)], [2, [
    ANSWER,
    ANSWER,
  ]]);
});

scenario("in the library a chat's key finds its conversation, and busy is told from a mistake", async (box) => {
  const seen = [];
  const tools = [
    tool({ name: "look", description: "", input: z.object({}), readOnly: true, run: (_, { vars }) => seen.push(vars) }),
  ];
  await using agent = new Agent({ ...box.endpoint, name: "desk", tools, logDir: box.path("logs") });
  const messages = [{ role: "user", content: "Earlier" }, { role: "assistant", content: "Yes" }];
  const open = () => agent.chat({ key: "customer-7", vars: { customer: "C7" }, messages });
  box.replies([], [use("look")]);
  const first = await open();
  await assert.rejects(open(), (error) => error instanceof ToolloopError && error.kind === "busy");
  await first.run("One");
  await first.close();
  await using second = await open();
  await second.run("Two");
  assert.deepEqual([seen, second.history.length, box.api.requests.at(-1).prompt], [[{ customer: "C7" }], 8, "Earlier"]);

  const rows = await Array.fromAsync(agent.batch([{ id: 1 }, { id: 2 }], { prompt: "Ticket {{id}}", idField: "id" }));
  assert.deepEqual(rows.map(({ id, subtype }) => id + subtype), ["1success", "2success"]);
});
