import assert from "node:assert/strict";
import process from "node:process";
import { test } from "node:test";
import { chanceOf, intervalOf } from "../core/eval/statistics.ts";
import { Agent, evaluate } from "../mod.ts";
import { refunds, say, use } from "./support/api.js";
import { DESK, scenario, until } from "./support/sandbox.js";

const RULES = 'rules: [{ allow: "*refund", when: input.dollars < 100 }, { limit: "*refund", max: 1, per: day }]';
const CASE = `- name: the right amount
  prompt: Refund the lamp
  results:
    "*look": { price: 45 }
  expect:
    - called: "*refund"
      when: input.dollars == 45
    - notCalled: "*sql"
    - that: answer.contains("done") && turns == 3
`;
const evaluation = (...flags) => ["eval", "cases.yaml", ...DESK, ...flags];
const scores = ({ json }) => json().models.map(({ passed, trials }) => `${passed}/${trials}`);

function lamp(box, frontMatter = "") {
  box.desk(`${RULES}\n${frontMatter}`);
  box.write("cases.yaml", CASE);
  box.replies([use("look")], ({ body, texts }) => refunds(/haiku/.test(body.model) ? 450 : JSON.parse(texts[0]).price));
}

test("the interval is Wilson's, and the chance is Fisher's", () => {
  assert.deepEqual(intervalOf({ passed: 9, trials: 10 }).map((edge) => edge.toFixed(3)), ["0.596", "0.982"]);
  assert.equal(chanceOf({ passed: 1, trials: 10 }, { passed: 11, trials: 14 }).toFixed(5), "0.00276");
});

scenario("trials send no write, touch no count, wait for nobody, and can be read but not resumed", async (box) => {
  lamp(box, "onWait: touch told");
  const { stdout } = await box.exits(
    6,
    evaluation("-m", "sonnet", "-m", "haiku", "--repeat", "3", "--junit", "report.xml"),
  );
  assert.match(stdout, /expected: called \*refund[^]*sonnet\S* +3\/3 100% +44% to 100%[^]*haiku\S* +0\/3/);
  assert.deepEqual([/<testcase/g, /<failure/g].map((tag) => box.read("report.xml").match(tag).length), [2, 1]);
  assert.deepEqual([box.ledger(), (await box.exits(0, ["logs", "--outcome", "waiting", "--json"])).json()], [[], []]);
  assert.throws(() => box.read("told"));

  const [, id] = /logs show (\S+)/.exec(stdout);
  assert.match((await box.exits(0, ["logs", "show", id])).stdout, /"dollars":450/);
  assert.match((await box.job(2, "--resume", id, "--approve")).error, /is a trial/);
  box.replies(refunds(1));
  await box.job(0, "The day's one refund is still free");
});

scenario("--baseline tells a real change from noise, and --min-pass sets the bar", async (box) => {
  lamp(box);
  box.write("before.json", (await box.exits(0, evaluation("--repeat", "8", "--json"))).stdout);
  assert.match(
    (await box.exits(6, evaluation("--repeat", "8", "-m", "haiku", "--baseline", "before.json"))).stdout,
    /8\/8 → 0\/8 +worse/,
  );
  let trials = 0;
  box.replies([use("look")], () => refunds(++trials === 1 ? 44 : 45));
  const { stdout } = await box.exits(0, evaluation("--repeat", "8", "--min-pass", "0.8", "--baseline", "before.json"));
  assert.match(stdout, /8\/8 → 7\/8 +within the noise/);
});

scenario("a bad case file gets its line, and no case passes by a typo", async (box) => {
  lamp(box);
  const mistakes = [
    ['"*sql"', '"*sqll"', /cases\.yaml:8: .*matches no tool/],
    ['"*look"', '"*lok"', /cases\.yaml:\d: .*matches no tool/],
    ["notCalled", "not_called", /cases\.yaml:8: .*notCalled/],
    ["answer.", "anser.", /cases\.yaml:9: .*answer/],
    ["expect", "expects", /cases\.yaml:5: /],
  ];
  for (const [right, wrong, message] of mistakes) {
    box.write("cases.yaml", CASE.replace(right, wrong));
    assert.match((await box.exits(2, evaluation())).stderr, message);
  }
  assert.equal(box.api.count, 0);
});

scenario("after a kill it goes on, under one budget, and over Message Batches too", async (box) => {
  lamp(box);
  const { script } = box.api;
  box.api.script = (request) => box.api.count === 7 ? { content: [], breaks: "stall" } : script(request);
  const running = box.toolloop(evaluation("--repeat", "4", "--parallel", "1"));
  await until(() => box.api.count === 7);
  process.kill(running.pid, "SIGKILL");
  await running;
  assert.deepEqual([scores(await box.exits(0, evaluation("--repeat", "4", "--json"))), box.api.count], [["4/4"], 13]);
  assert.match(
    (await box.exits(3, evaluation("--repeat", "5", "--max-budget-usd", "0.001"))).stderr,
    /of 5 trials are done/,
  );
  assert.deepEqual([
    scores(await box.exits(0, evaluation("--repeat", "2", "--economy", "--json"))),
    box.api.batches.created.length,
  ], [["2/2"], 3]);
});

scenario(
  "in the library, a saved run is a case, today's descriptions are sent, and a judge has its say",
  async (box) => {
    box.desk(RULES);
    box.replies([use("look", { id: "O1" })], refunds(45));
    await box.job(0, "--save", "suite/lamp.jsonl", "Refund the lamp");
    box.remove("ledger");
    box.write("suite/tone.yaml", "- name: tone\n  prompt: Hello\n  expect:\n    - judge: It apologises");
    const { script } = box.api;
    box.api.script = (request) =>
      request.prompt.includes("criterion") ? [say('{"reason": "No apology", "pass": false}')] : script(request);
    await using agent = await Agent.load(box.desk(RULES, { sql: { description: "Newly worded" } }), box.endpoint);
    const { cases } = await evaluate(agent, box.path("suite"), { parallel: 1 });
    assert.deepEqual(cases.map(({ passed }) => passed), [1, 0]);
    assert.match(cases[1].failures[0].reasons[0], /It apologises.*No apology/);
    assert.ok(box.api.requests[3].raw.includes("Newly worded"));
    assert.deepEqual(box.ledger().map(({ name }) => name), ["look"]);
  },
);
