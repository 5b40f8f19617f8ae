// The reply reader on its own, with the events that the stand-in API does not send.
import assert from "node:assert/strict";
import { test } from "node:test";
import { Reply } from "../core/claude/reply.ts";

function read(...events) {
  const reply = new Reply({ uniqueId: (id) => id });
  for (const event of events) reply.add(event);
  return reply.finish();
}

const start = (message) => ({
  type: "message_start",
  message: { content: [], usage: { input_tokens: 9 }, ...message },
});
const callWith = (input) => ({ type: "tool_use", id: "a", name: "pay", input });

test("a null in the closing usage leaves the opening count", () => {
  const { message } = read(start(), { type: "message_delta", usage: { input_tokens: null, output_tokens: 4 } });
  assert.deepEqual(message.usage, { input_tokens: 9, output_tokens: 4 });
});

test("an integer that may have been rounded on the way makes its call unreadable", () => {
  const unreadable = (id) => read({ type: "message", content: [callWith({ ids: [id] })] }).unreadable;
  assert.deepEqual([unreadable(2 ** 53 - 1), unreadable(2 ** 53)], [undefined, { a: '{"ids":[9007199254740992]}' }]);
});

test("every citation of a text is kept", () => {
  const cite = (url) => ({
    type: "content_block_delta",
    index: 0,
    delta: { type: "citations_delta", citation: { url } },
  });
  const opened = { type: "content_block_start", index: 0, content_block: { type: "text", text: "So" } };
  assert.deepEqual(read(start(), opened, cite("a"), cite("b")).message.content[0].citations, [{ url: "a" }, {
    url: "b",
  }]);
});

test("a reply can be whole in its first event", () => {
  const { message } = read(start({ content: [callWith({ n: 1 })], stop_reason: "tool_use" }), { type: "message_stop" });
  assert.deepEqual([message.stop_reason, message.content], ["tool_use", [callWith({ n: 1 })]]);
});
