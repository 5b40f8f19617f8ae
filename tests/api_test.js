// Failures of the API, and its stop reasons.
import assert from "node:assert/strict";
import { z } from "zod";
import { Chat, tool } from "../mod.ts";
import { ANSWER, failure, oneEach, say, use } from "./support/api.js";
import { scenario } from "./support/sandbox.js";

const SOON = { "retry-after-ms": "1" };

function chatWith(box, options) {
  const ran = [], run = (input) => ran.push(input) && "A line of the report.\n".repeat(200);
  const refund = tool({ name: "refund", description: "Refunds", input: z.looseObject({}), run });
  return Object.assign(new Chat({ ...box.endpoint, tools: [refund], ...options }), { ran });
}

const attempts = (box, ...replies) => box.api.script = oneEach(...replies);

const PASSING = {
  "a rate limit": failure(429, "rate_limit_error", "Slow down", SOON),
  "an overload": failure(529, "overloaded_error", "Busy", SOON),
  "an error inside the stream": { content: [use("refund")], breaks: "error" },
  "a dropped stream": { content: [use("refund")], breaks: "drop" },
  "a stream that ends early": { content: [use("refund")], breaks: "end" },
  "a stalled stream": { content: [use("refund")], breaks: "stall" },
};

for (const [name, reply] of Object.entries(PASSING)) {
  scenario(`${name} is tried again, and nothing from it runs`, async (box) => {
    attempts(box, reply);
    const chat = chatWith(box, { stallMs: 1000 });
    assert.equal((await chat.run("Go")).result, ANSWER);
    assert.deepEqual([chat.ran, box.api.count], [[], 2]);
    assert.equal(box.api.requests[1].raw, box.api.requests[0].raw);
  });
}

scenario("the API's own message is told whole, even when it quotes a web page", async (box) => {
  attempts(box, failure(403, "permission_error", "Blocked: <title>Shop</title> is not allowed"));
  assert.match((await chatWith(box).run("Go")).error, /Blocked: <title>Shop<\/title> is not allowed/);
});

scenario("retries are bounded, and a very long wait is refused", async (box) => {
  box.api.script = () => failure(500, "api_error", "Oops", SOON);
  assert.match((await chatWith(box, { maxRetries: 2 }).run("Go")).error, /after 3 attempts/);
  box.api.script = () => failure(429, "rate_limit_error", "Slow down", { "retry-after": "3600" });
  assert.match((await chatWith(box).run("Go")).error, /60 minutes/);
  assert.equal(box.api.count, 4);
});

for (const [stop_reason, subtype] of [["refusal", "error_refusal"], ["a_new_reason", "error_api"]]) {
  scenario(`the stop reason ${stop_reason} runs nothing, and the next prompt works`, async (box) => {
    attempts(box, { content: [use("refund")], stop_reason });
    const chat = chatWith(box);
    assert.deepEqual([(await chat.run("Go")).subtype, chat.ran], [subtype, []]);
    assert.equal((await chat.run("Something else")).result, ANSWER);
  });
}

scenario("a call that was cut off is asked for again, with more tokens", async (box) => {
  attempts(box, { content: [use("refund", { n: 1 })], stop_reason: "max_tokens" }, [use("refund", { n: 12 })]);
  const chat = chatWith(box);
  await chat.run("Go");
  assert.deepEqual(chat.ran, [{ n: 12 }]);
  assert.deepEqual(box.api.requests.map(({ body }) => body.max_tokens), [32_000, 128_000, 128_000]);
});

scenario("a cut-off answer fails, and can be continued", async (box) => {
  attempts(box, { content: [say("The first half")], stop_reason: "max_tokens" }, [say(" and the second.")]);
  const chat = chatWith(box);
  assert.equal((await chat.run("Go")).subtype, "error_cut_off");
  assert.equal((await chat.run()).result, "The first half and the second.");
});

scenario("a paused turn is sent back, and an empty answer is a success", async (box) => {
  const search = { type: "server_tool_use", id: "srvtoolu_1", name: "tool_search_tool_bm25", input: {} };
  attempts(box, { content: [search], stop_reason: "pause_turn" }, []);
  const chat = chatWith(box);
  assert.equal((await chat.run("Go")).exit_code, 0);
  assert.equal(box.api.requests[1].body.messages.at(-1).role, "assistant");
  assert.equal((await chat.run("More")).result, ANSWER);
});

scenario("an integer that would lose digits is never passed on", async (box) => {
  attempts(box, [{ ...use("refund"), json: '{"account": 12345678901234567891}' }]);
  const chat = chatWith(box);
  await chat.run("Go");
  assert.deepEqual(chat.ran, []);
  assert.match(box.api.requests[1].texts[0], /too large/);
});

scenario("a history that passes the window is summarised, keeping the request and the writes", async (box) => {
  let calls = 0;
  box.api.script = ({ raw }) => {
    if (raw.length > 20_000) {
      return failure(400, "invalid_request_error", "prompt is too long: 5001 tokens > 5000 maximum");
    }
    if (raw.includes("replaced by your summary")) return [say("So far, so good.")];
    return calls < 10 ? [use("refund", { n: ++calls })] : [say(ANSWER)];
  };
  const chat = chatWith(box);
  assert.equal((await chat.run("Refund ten orders")).result, ANSWER);
  assert.equal(chat.ran.length, 10);
  assert.match(box.api.requests.at(-1).prompt, /Refund ten orders[^]*So far, so good[^]*refund \{"n":1\}: ok/);
});

scenario("a prompt that can never fit fails, and spoils nothing", async (box) => {
  box.api.script = ({ raw }) => raw.includes("HUGE") ? failure(400, "invalid_request_error", "prompt is too long") : [];
  const chat = chatWith(box);
  assert.equal((await chat.run("HUGE")).subtype, "error_too_long");
  assert.equal((await chat.run("small")).exit_code, 0);
});

scenario("many tools go behind tool search, unless the endpoint refuses it", async (box) => {
  const tools = Array.from(
    { length: 60 },
    (_, n) => tool({ name: `t${n}`, description: "Does a thing. ".repeat(60), input: z.object({}), run() {} }),
  );
  box.api.script = ({ raw }) => raw.includes("defer_loading") ? failure(400, "invalid_request_error", "What?") : [];
  assert.equal((await new Chat({ ...box.endpoint, tools }).run("Go")).exit_code, 0);
  const deferred = box.api.requests.map(({ body }) => body.tools.filter((tool) => tool.defer_loading).length);
  assert.deepEqual([deferred[0], deferred.at(-1)], [60, 0]);
});

scenario("cost counts cache reads and writes apart, at prices that can be replaced", async (box) => {
  const usage = {
    input_tokens: 1e5,
    output_tokens: 1e5,
    cache_read_input_tokens: 1e5,
    cache_creation_input_tokens: 1e5,
  };
  box.api.script = () => ({ content: [], usage });
  const cost = async (options) => (await new Chat({ ...box.endpoint, ...options }).run("Go")).total_cost_usd;
  assert.equal(await cost({ model: "claude-sonnet-5-6" }), 1.46);
  assert.equal(await cost({ model: "mine" }), null);
  assert.equal(await cost({ model: "mine", prices: { mine: { input: 10, output: 10 } } }), 3.35);
  assert.equal((await new Chat({ ...box.endpoint, model: "mine" }).run("Go", { maxBudgetUsd: 1 })).exit_code, 2);
});
