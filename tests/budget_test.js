// A budget is a cap, and requests in flight count against it.
import assert from "node:assert/strict";
import { Agent, Chat } from "../mod.ts";
import { failure, oneEach, say, use } from "./support/api.js";
import { scenario } from "./support/sandbox.js";

/** Five cents, on the default model. */
const NICKEL = { content: [say("Done")], usage: { input_tokens: 0, output_tokens: 5000 }, delayMs: 20 };
const rows = Array.from({ length: 200 }, (_, id) => ({ id }));

scenario("a wide batch ends within a tenth of its budget, through a rate limit too", async (box) => {
  let bought = 0;
  box.api.script = () =>
    box.api.count % 5 ? (bought++, NICKEL) : failure(429, "rate_limit_error", "Slow", { "retry-after-ms": "20" });
  const agent = new Agent({ ...box.endpoint, prompt: "{{id}}", maxTokens: 5000 });
  await Array.fromAsync(agent.batch(rows, { parallel: 64, maxBudgetUsd: 1 }));
  assert.ok(bought >= 20 && bought <= 22, `${bought} replies were bought`);
});

scenario("an agent's own budget is for each row", async (box) => {
  box.api.script = () => ({ ...NICKEL, content: [use("missing")] });
  const agent = new Agent({ ...box.endpoint, prompt: "{{id}}", maxBudgetUsd: 0.1 });
  const results = await Array.fromAsync(agent.batch(rows.slice(0, 3)));
  assert.deepEqual(results.map(({ total_cost_usd }) => total_cost_usd), [0.1, 0.1, 0.1]);
});

scenario("a stream that broke is paid for", async (box) => {
  box.api.script = oneEach({ content: [say("A long answer. ".repeat(2000))], breaks: "drop" });
  const { subtype, total_cost_usd } = await new Chat(box.endpoint).run("Go", { maxBudgetUsd: 0.05 });
  assert.deepEqual([subtype, total_cost_usd > 0.05, box.api.count], ["error_max_budget_usd", true, 1]);
});

scenario("replay --live-model has one budget for all of its prompts", async (box) => {
  box.api.script = () => NICKEL;
  for (const flags of [[], ["-c"], ["-c"], ["-c"]]) await box.exits(0, ["run", ...flags, "Go"]);
  await box.exits(3, ["replay", "last", "--live-model", "--max-budget-usd", "0.1"]);
  assert.equal(box.api.count, 6);
});

scenario("rows that make one request write none of their own text to the cache", async (box) => {
  box.shop({ look: { read: true } });
  const agent = new Agent({ ...box.endpoint, prompt: "{{id}}", mcpServers: box.path("servers.json") });
  const cached = async () => {
    await Array.fromAsync(agent.batch(rows.slice(0, 10), { parallel: 1 }));
    return box.api.requests.splice(0).filter(({ step, body }) =>
      !step && JSON.stringify(body.messages).includes("cache_control")
    ).length;
  };
  assert.equal(await cached(), 1);
  box.replies([use("look")]);
  assert.equal(await cached(), 10);
  await agent.close();
});
