import assert from "node:assert/strict";
import { test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { z } from "zod";
import { Chat, McpServers, tool, ToolloopError } from "../mod.ts";
import { ANSWER, failure, say, use } from "./support/api.js";
import { isAlive, scenario } from "./support/sandbox.js";

const define = (name, run, readOnly = true) =>
  tool({ name, description: name, input: z.object({ id: z.string().optional() }), readOnly, run });
const lookup = define("lookup", ({ id }) => ({ id, price: 1200 }));

async function all(responses) {
  const seen = [];
  for await (const response of responses) seen.push(response);
  return seen;
}

scenario("toolloop yields every response, and keeps history and usage", async (box) => {
  box.replies([say("Looking."), use("lookup", { id: "O1" })]);
  const chat = new Chat({ ...box.endpoint, tools: [lookup] });
  const responses = await all(chat.toolloop("What is in O1?"));
  assert.deepEqual(responses.map((response) => chat.getText(response)), ["Looking.", ANSWER]);
  assert.deepEqual(box.api.requests[1].texts, ['{"id":"O1","price":1200}']);
  assert.deepEqual(box.api.requests[0].body.tools[0].input_schema.properties, { id: { type: "string" } });
  assert.deepEqual(box.api.requests[0].body.messages[0].content[0].cache_control, { type: "ephemeral" });
  assert.deepEqual([chat.history.length, chat.usage.output_tokens, chat.outcome.kind], [4, 20, "success"]);
});

scenario("an unknown tool, bad arguments and a throw become errors that Claude reads", async (box) => {
  box.replies([use("nope"), use("lookup", { id: 7 }), use("broken")]);
  const broken = define("broken", () => Promise.reject(new Error("The disk is on fire")));
  await new Chat({ ...box.endpoint, tools: [lookup, broken] }).run("Go");
  const { results, texts } = box.api.requests[1];
  assert.deepEqual(results.map(({ is_error }) => is_error), [true, true, true]);
  assert.match(texts.join("|"), /no tool named nope.*\|Invalid input: id.*\|The disk is on fire/);
});

scenario("reads run side by side, and a write runs alone between them", async (box) => {
  const log = [];
  const step = async ({ id }) => {
    log.push(`+${id}`);
    await sleep(id === "a" ? 40 : 5);
    log.push(`-${id}`);
    return id;
  };
  box.replies([
    use("read", { id: "a" }),
    use("read", { id: "b" }),
    use("write", { id: "w" }),
    use("read", { id: "c" }),
  ]);
  await new Chat({ ...box.endpoint, tools: [define("read", step), define("write", step, false)] }).run("Go");
  assert.deepEqual(log.slice(0, 2), ["+a", "+b"]);
  assert.deepEqual(log.slice(4), ["+w", "-w", "+c", "-c"]);
  assert.deepEqual(box.api.requests[1].texts, ["a", "b", "w", "c"]);
});

const EARLY_ENDS = {
  "maxSteps": ["max_steps", (chat) => all(chat.toolloop("Go", { maxSteps: 0 }))],
  "contFunc": ["stopped", (chat) => all(chat.toolloop("Go", { contFunc: () => false }))],
  "send": ["stopped", (chat) => chat.send("Go")],
  "a budget": ["max_budget", (chat) => all(chat.toolloop("Go", { maxBudgetUsd: 1e-9 }))],
  "break": ["stopped", async (chat) => {
    for await (const _ of chat.toolloop("Go")) break;
  }],
  "an abort": ["interrupted", async (chat) => {
    const stop = new AbortController();
    for await (const _ of chat.toolloop("Go", { signal: stop.signal })) stop.abort();
  }],
};

for (const [how, [kind, end]] of Object.entries(EARLY_ENDS)) {
  scenario(`after ${how}, no tool has run and the next prompt works`, async (box) => {
    box.replies([use("refund")]);
    const chat = new Chat({ ...box.endpoint, tools: [define("refund", () => assert.fail("it ran"), false)] });
    await end(chat);
    assert.deepEqual([chat.outcome.kind, box.api.count], [kind, 1]);
    assert.equal((await chat.run("And now?")).result, ANSWER);
    assert.match(box.api.requests[1].raw, /Not run/);
  });
}

scenario("maxSteps counts rounds of calls", async (box) => {
  box.api.script = () => [use("lookup")];
  const chat = new Chat({ ...box.endpoint, tools: [lookup] });
  assert.equal((await all(chat.toolloop("Go", { maxSteps: 3 }))).length, 4);
  assert.equal(chat.result.tool_calls.length, 3);
});

scenario("the approve hook decides each write, and deny beats allow", async (box) => {
  const ran = [], asked = [];
  const tools = ["refund", "erase"].map((name) => define(name, ({ id }) => ran.push(id), false));
  const approve = ({ input }) => asked.push(input.id) && (input.id === "1" ? { reject: "Too much" } : "always");
  box.replies([use("refund", { id: "1" }), use("refund", { id: "2" }), use("refund", { id: "3" }), use("erase")]);
  await new Chat({ ...box.endpoint, tools, approve, allow: ["erase"], deny: ["era*"] }).run("Go");
  assert.deepEqual([asked, ran], [["1", "2"], ["2", "3"]]);
  assert.match(box.api.requests[1].texts[0], /rejected.*Too much/);
  assert.doesNotMatch(box.api.requests[0].raw, /erase/);
});

scenario("toolloop throws on a failure, and run reports it", async (box) => {
  box.api.script = () => failure(401, "authentication_error", "invalid x-api-key");
  const chat = new Chat(box.endpoint);
  await assert.rejects(
    all(chat.toolloop("Go")),
    (error) => error instanceof ToolloopError && error.kind === "api_error",
  );
  assert.match((await chat.run("Go")).error, /ANTHROPIC_API_KEY/);
});

scenario("a time limit ends a tool that never returns, as an unknown write", async (box) => {
  box.replies([use("refund")]);
  const chat = new Chat({ ...box.endpoint, tools: [define("refund", () => new Promise(() => {}), false)] });
  const result = await chat.run("Go", { timeoutMs: 1000 });
  assert.deepEqual([result.exit_code, result.unknown_outcomes.length], [124, 1]);
});

scenario("a zod schema gives a checked result, and Claude may mend its answer", async (box) => {
  box.replies([say('{"total": 0}')], [say('{"total": 7}')]);
  const schema = z.object({ total: z.int().min(1) });
  assert.deepEqual((await new Chat(box.endpoint).run("Go", { schema })).structured_output, { total: 7 });
  assert.equal(box.api.requests[0].body.output_config.format.type, "json_schema");
  box.api.script = () => [say("seven")];
  assert.equal((await new Chat(box.endpoint).run("Go", { schema })).subtype, "error_max_structured_output_retries");
});

scenario("chats share servers, mix them with functions, and leave them running", async (box) => {
  box.replies([use("lookup"), use("stock")]);
  const mcpServers = new McpServers({ shop: box.server({ tools: { stock: { read: true } } }) });
  const results = await Promise.all([1, 2, 3].map(async () => {
    await using chat = new Chat({ ...box.endpoint, tools: [lookup], mcpServers });
    return await chat.run("Go");
  }));
  assert.deepEqual(results.flatMap(({ tool_calls }) => tool_calls.map(({ status }) => status)), Array(6).fill("ok"));
  const [{ pid }, ...others] = box.ledger("start");
  assert.deepEqual([isAlive(pid), others], [true, []]);
  await mcpServers.close();
  assert.equal(isAlive(pid), false);
});

scenario("a conversation has one writer, keeps its settings, and resumes", async (box) => {
  const options = { ...box.endpoint, logDir: box.path("logs") };
  const first = new Chat({ ...options, model: "claude-haiku-5-5", system: "Be brief." });
  await first.run("One");
  assert.throws(() => new Chat({ ...options, resume: first.id }), /in use/);
  await first.close();
  assert.throws(() => new Chat({ ...options, resume: first.id, maxTokens: 0 }), /maxTokens/);
  await using second = new Chat({ ...options, resume: "last" });
  await second.run("Two");
  const { model, system, messages } = box.api.requests[1].body;
  assert.deepEqual([model, system[0].text, messages.length], ["claude-haiku-5-5", "Be brief.", 3]);
});

test("tool() refuses what the API would", () => {
  const base = { name: "ok", description: "", input: z.object({}), run() {} };
  assert.throws(() => tool({ ...base, name: "a.b" }), /1 to 64/);
  assert.throws(() => tool({ ...base, input: z.string() }), /z\.object/);
  assert.throws(() => tool({ ...base, input: z.object({ at: z.date() }) }), /no JSON Schema/);
});
