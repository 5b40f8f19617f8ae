// `batch --economy`: tool loops over Message Batches.
import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import process from "node:process";
import { failure, refunds, say } from "./support/api.js";
import { DESK, jsonLines, scenario, until } from "./support/sandbox.js";

const FILES = ["--input", "in.csv", "--output", "out.jsonl"];
const economy = (...flags) => ["batch", ...DESK, ...FILES, "--economy", ...flags];
const output = (box) => jsonLines(box.read("out.jsonl"));
const sizes = (box) => box.api.batches.created.map(({ results }) => results.length);

function tickets(box, amounts = [10, 20, 30]) {
  box.desk('prompt: "{{dollars}}"\nrules: [{ allow: "*refund", when: input.dollars < 100 }]');
  box.write("in.csv", ["dollars", ...amounts].join("\n"));
  box.replies(({ prompt }) => refunds(Number(prompt)));
}

scenario("each round is one batch at half the price, and rules and approvals hold", async (box) => {
  tickets(box, [10, 450, 30]);
  assert.match((await box.exits(5, economy())).stderr, /2 done, 0 failed, 1 waiting[^]*against about \$/);
  await box.exits(0, economy("--approve"));
  assert.deepEqual([sizes(box), box.paid.sort(), existsSync(box.path("out.jsonl.state.batches"))], [[3, 2, 1], [
    10,
    30,
    450,
  ], false]);
  const [{ usage, total_cost_usd, session_id }] = output(box);
  assert.equal(total_cost_usd, (2 * usage.input_tokens + 10 * usage.output_tokens) / 2e6);
  await box.exits(0, ["replay", session_id]);
});

scenario("what expired or failed in passing is asked again, and what was refused is not", async (box) => {
  tickets(box);
  const first = { 10: { expires: true }, 20: failure(529, "overloaded_error", "Busy") };
  box.api.script = ({ prompt }) => {
    const reply = first[prompt] ?? (prompt === "30" ? failure(400, "invalid_request_error", "No") : [say("Done")]);
    return delete first[prompt], reply;
  };
  await box.exits(1, economy());
  assert.deepEqual([sizes(box), output(box).map(({ subtype }) => subtype)], [[3, 2], [
    "success",
    "success",
    "error_api",
  ]]);
});

const CRASHES = {
  "before it hears that a batch was made": (box, kill) => box.api.batches.onCreate = kill,
  "while a batch is in progress": (box, kill) => box.api.batches.onCreate = () => void setTimeout(kill, 150),
  "in its second round": (box, kill) => box.api.batches.onCreate = () => sizes(box).length === 2 && kill(),
};

for (const [when, arrange] of Object.entries(CRASHES)) {
  scenario(`killed ${when}, it pays for nothing twice`, async (box) => {
    tickets(box);
    box.api.batches.takesMs = 400;
    const running = box.toolloop(economy());
    arrange(box, () => (process.kill(running.pid, "SIGKILL"), running));
    await running;
    box.api.batches.onCreate = () => {};
    assert.match((await box.exits(2, economy().slice(0, -1))).stderr, /would be paid for twice/);
    await box.exits(0, economy());
    assert.deepEqual([sizes(box), box.paid.sort()], [[3, 3], [10, 20, 30]]);
  });
}

scenario("Ctrl-C leaves the batch out, and a lost answer to its creation makes no second one", async (box) => {
  tickets(box);
  box.api.batches.takesMs = 600;
  const running = box.toolloop(economy());
  await until(() => sizes(box).length);
  process.kill(running.pid, "SIGINT");
  await running;
  box.api.batches.onCreate = (response) => response.socket.destroy();
  await box.exits(0, economy());
  assert.deepEqual(sizes(box), [3, 3]);
});

scenario("a round is no larger than the budget covers at its worst", async (box) => {
  tickets(box, Array.from({ length: 50 }, (_, at) => at + 1));
  box.api.script = () => ({ content: [say("Done")], usage: { input_tokens: 0, output_tokens: 10_000 } });
  await box.exits(3, economy("--max-tokens", "10000", "--max-budget-usd", "1"));
  assert.ok(box.api.count >= 20 && box.api.count <= 22, `${box.api.count} replies were bought`);
  assert.equal(output(box).filter(({ is_error }) => !is_error).length, box.api.count);
});
