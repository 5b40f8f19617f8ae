// What gateways and other servers that speak the Messages API do otherwise.
import assert from "node:assert/strict";
import { z } from "zod";
import { Chat, tool } from "../mod.ts";
import { ANSWER, failure, oneEach, say, use } from "./support/api.js";
import { scenario } from "./support/sandbox.js";

function chatWith(box, options) {
  const ran = [];
  const run = (input) => ran.push(input) && "A line of the report.\n".repeat(200);
  const tools = [tool({ name: "refund", description: "", input: z.looseObject({}), run })];
  return Object.assign(new Chat({ ...box.endpoint, tools, ...options }), { ran });
}

const withoutUsage = ({ usage: _, message, ...event }) => ({
  ...event,
  message: message && { ...message, usage: undefined },
});

const WHOLE = {
  "no usage": { edit: (events) => events.map(withoutUsage) },
  "plain JSON": { asJson: true },
  "no message_stop": { edit: (events) => events.slice(0, -1) },
  "no content_block_stop": { edit: (events) => events.filter(({ type }) => type !== "content_block_stop") },
  "whole calls under end_turn": { stop_reason: "end_turn" },
};

for (const [name, oddity] of Object.entries(WHOLE)) {
  scenario(`a reply with ${name} is taken`, async (box) => {
    box.replies({ content: [use("refund", { id: "O1", note: "é🙂" })], ...oddity });
    const chat = chatWith(box);
    assert.deepEqual([(await chat.run("Go")).result, chat.ran, box.api.count], [
      ANSWER,
      [{ id: "O1", note: "é🙂" }],
      2,
    ]);
  });
}

scenario("events with no names, on a socket that is left open, are taken", async (box) => {
  const baseURL = await box.serve(async (request, response) => {
    const stream = await (await fetch(box.api.url + request.url, { method: "POST", body: request, duplex: "half" }))
      .text();
    response.writeHead(200, { "content-type": "text/event-stream" }).write(stream.replace(/^event: .*\n/gm, ""));
  });
  assert.equal((await chatWith(box, { baseURL }).run("Go")).result, ANSWER);
});

scenario("an empty tool_use reply is asked again, twice at most", async (box) => {
  box.api.script = () => ({ content: [], stop_reason: "tool_use" });
  assert.deepEqual([(await chatWith(box).run("Go")).subtype, box.api.count], ["error_api", 3]);
});

scenario("where the format is dropped, the correction shows the schema", async (box) => {
  box.api.script = (
    { body },
  ) => [say(JSON.stringify(body.messages).includes("urgent") ? '```json\n{"urgent": true}\n```' : "Yes")];
  const schema = z.object({ urgent: z.boolean() });
  assert.deepEqual((await chatWith(box).run("Go", { schema })).structured_output, { urgent: true });
});

const FULL = [
  "This model's maximum context length is 8192 tokens. Please reduce the length of the messages.",
  "the request exceeds the available context size, try increasing it",
  "Input is too long for requested model.",
];

for (const message of FULL) {
  scenario(`"${message.slice(0, 40)}…" leads to a summary, even where tool_choice is refused`, async (box) => {
    let calls = 0;
    box.api.script = ({ raw, body }) => {
      if (body.tool_choice) return failure(400, "invalid_request_error", "Unsupported value");
      if (raw.includes("replaced by your summary")) return [say("So far, so good.")];
      if (raw.length > 20_000) return failure(400, "invalid_request_error", message);
      return calls < 6 ? [use("refund", { n: ++calls })] : [say(ANSWER)];
    };
    const chat = chatWith(box);
    assert.deepEqual([(await chat.run("Go")).result, chat.ran.length], [ANSWER, 6]);
  });
}

scenario("a history is summarised before it is refused, but not for what a search added up", async (box) => {
  const isSummary = ({ raw }) => raw.includes("replaced by your summary");
  const searchAt = (count) => [
    { type: "server_tool_use", id: `srvtoolu_${count}`, name: "tool_search_tool_bm25", input: { query: "refund" } },
    { type: "tool_search_tool_result", tool_use_id: `srvtoolu_${count}`, content: { tool_references: [] } },
  ];
  const runWith = async ({ searches, ...reply }) => {
    box.api.script = (request) =>
      isSummary(request)
        ? [say("So far")]
        : box.api.count % 5
        ? { content: [...searches ? searchAt(box.api.count) : [], use("refund")], ...reply }
        : [];
    box.api.requests.length = box.api.count = 0;
    await chatWith(box, { model: "claude-haiku-4-5" }).run("Go");
    return box.api.requests.some(isSummary);
  };
  const usage = { input_tokens: 180_000 };
  const startsSmall = (events) =>
    events.map((event) =>
      event.message ? { ...event, message: { ...event.message, usage: { input_tokens: 60_000 } } } : event
    );
  assert.deepEqual([await runWith({ usage }), await runWith({ usage, searches: true, edit: startsSmall })], [
    true,
    false,
  ]);
});

scenario("max_tokens is raised for long thinking, and lowered when it is refused", async (box) => {
  box.api.script = oneEach(
    { content: [], stop_reason: "max_tokens" },
    failure(400, "invalid_request_error", "max_tokens: 128000 > 64000"),
  );
  assert.equal((await chatWith(box).run("Go")).result, ANSWER);
  assert.deepEqual(box.api.requests.map(({ body }) => body.max_tokens), [32_000, 128_000, 64_000]);
});

scenario("a feature is given up only if that cured the refusal", async (box) => {
  const chat = chatWith(box, { toolSearch: "on" });
  box.api.script = () => failure(400, "invalid_request_error", "The gateway is unwell");
  assert.equal((await chat.run("Go")).subtype, "error_api");
  box.api.script = () => [];
  await chat.run();
  assert.ok(box.api.requests.at(-1).raw.includes("defer_loading"));
});

scenario("a base URL that ends in /v1 is pointed out", async (box) => {
  box.api.script = () => failure(404, "not_found_error", "Not found");
  assert.match((await chatWith(box, { baseURL: `${box.api.url}/v1` }).run("Go")).error, /Take \/v1 off/);
});

scenario(
  "an endpoint that cannot read gzip costs one request, once a day, and an overload does not count",
  async (box) => {
    const encodings = () => box.api.requests.splice(0).map(({ headers }) => headers["content-encoding"] ?? "plain");
    const run = (...flags) => box.exits(0, ["run", ...flags], { stdin: "A long prompt. ".repeat(2000) });
    box.api.script = oneEach(failure(529, "overloaded_error", "Busy", { "retry-after-ms": "1" }));
    await run();
    assert.deepEqual(encodings(), ["gzip", "gzip"]);
    box.api.script = ({ headers }) => headers["content-encoding"] ? failure(500, "api_error", "Unexpected token") : [];
    await run("--max-retries", "0");
    await run();
    assert.deepEqual(encodings(), ["gzip", "plain", "plain"]);
  },
);

scenario("text that a retry makes void is taken back", async (box) => {
  let shown = "";
  box.api.script = oneEach({ content: [say("A false start")], breaks: "drop" });
  await chatWith(box, { onText: (delta) => shown += delta, onDiscard: () => shown = "" }).run("Go");
  assert.equal(shown, ANSWER);
});
