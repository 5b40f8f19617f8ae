import fc from "fast-check";
import assert from "node:assert/strict";
import { createHash } from "node:crypto";
import { statSync } from "node:fs";
import { test } from "node:test";
import { z } from "zod";
import { Body } from "../core/loop/body.ts";
import { readJournal, requestBody } from "../core/store/format.ts";
import { Agent, Chat, tool } from "../mod.ts";
import { failure, use } from "./support/api.js";
import { scenario } from "./support/sandbox.js";

test("stored differences give back every request's exact bytes", () => {
  const text = fc.string({ unit: "grapheme" });
  const change = fc.record({
    opening: fc.constantFrom("[é", "[è"),
    add: fc.array(text),
    cut: fc.boolean(),
    closing: text,
  });
  const property = fc.property(fc.array(change), (changes) => {
    const writer = new Body(), reader = new Body();
    let messages = [];
    for (const { opening, add, cut, closing } of changes) {
      if (cut) messages = messages.slice(1);
      messages.push(...add.map((text) => ({ role: "user", content: [{ type: "text", text }] })));
      const difference = JSON.parse(JSON.stringify(writer.write({ opening, messages, closing })));
      const expected = opening + JSON.stringify(messages).slice(1, -1) + closing;
      reader.apply(difference);
      assert.deepEqual([writer.bytes.toString(), reader.bytes.toString()], [expected, expected]);
      assert.equal(difference.sha256, createHash("sha256").update(expected).digest("hex"));
    }
  });
  fc.assert(property, { seed: 2027, numRuns: 300 });
});

scenario("the journal grows in step with the cycles, and holds every attempt", async (box) => {
  const page = tool({
    name: "page",
    description: "",
    input: z.object({}),
    readOnly: true,
    run: () => "x".repeat(1500),
  });
  box.api.script = () =>
    box.api.count === 2 ? failure(529, "overloaded_error", "Busy", { "retry-after-ms": "1" }) : [use("page")];
  const fileAfter = async (maxSteps) => {
    await using chat = new Chat({ ...box.endpoint, tools: [page], logDir: box.path("logs") });
    await chat.run("Go", { maxSteps });
    return box.path(`logs/sessions/${chat.id}.jsonl`);
  };
  const short = await fileAfter(8), long = await fileAfter(32);
  assert.ok(statSync(long).size < 4.2 * statSync(short).size);
  const responses = [...readJournal(short)].filter(({ type }) => type === "response").slice(0, 3);
  assert.deepEqual(responses.map(({ http }) => `${http.status} ${http.requestId}`), [
    "200 req_1",
    "529 req_2",
    "200 req_3",
  ]);
  assert.ok(responses[0].http.firstTokenMs >= 0);
  assert.equal(requestBody(readJournal(long), 33).toString(), box.api.requests.at(-1).raw);
});

scenario("each event is stored before the request, count or call that follows it", async (box) => {
  const [buffered, stored, seen] = [[], [], []];
  const flush = () => void stored.push(...buffered.splice(0));
  const lease = { past: [], append: ({ type }) => buffered.push(type), flush, sync: flush, close: flush };
  const note = (then) => () => seen.push(stored.at(-1)) && then;
  const tools = [["pay", false], ["look", true]].map(([name, readOnly]) =>
    tool({ name, readOnly, description: "", input: z.object({}), run: note("Done") })
  );
  box.replies(note([use("pay"), use("look")]), note([]));
  const rules = [{ allow: "pay" }, { limit: "pay", max: 1, per: "day" }];
  await new Agent({ ...box.endpoint, tools, rules, store: { open: () => lease, charge: note(-1) } }).run("Go");
  assert.deepEqual(seen, ["request", "response", "tool_call", "tool_result", "request"]);
});

scenario("a changed request is caught by its hash, and a newer format is refused", async (box) => {
  await using chat = new Chat({ ...box.endpoint, logDir: box.path("logs") });
  await chat.run("Refund 100");
  const text = box.read(`logs/sessions/${chat.id}.jsonl`);
  assert.throws(
    () => requestBody(readJournal(box.write("a.jsonl", text.replaceAll("Refund 100", "Refund 900"))), 1),
    /hash/,
  );
  assert.throws(
    () => [...readJournal(box.write("b.jsonl", text.replace('"version":2', '"version":3')))],
    /newer toolloop/,
  );
});
