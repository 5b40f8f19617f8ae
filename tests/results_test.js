import fc from "fast-check";
import assert from "node:assert/strict";
import { Buffer } from "node:buffer";
import { test } from "node:test";
import { resultsTurn } from "../core/loop/history.ts";
import { convertResult } from "../core/mcp/repair/results.ts";
import { use } from "./support/api.js";
import { breachesOf } from "./support/rules.js";
import { scenario } from "./support/sandbox.js";

function png(side) {
  const bytes = Buffer.from("89504e470d0a1a0a0000000d49484452" + "00".repeat(17), "hex");
  for (const at of [16, 20]) bytes.writeUInt32BE(side, at);
  return bytes.toString("base64");
}
const shown = (raw) => convertResult(raw).content.map((block) => block.text ?? block.source.media_type);

test("each block is judged alone, and an image's bytes decide its type", () => {
  const blocks = [
    [{ type: "image", mimeType: "image/jpeg", data: `data:image/jpeg;base64,${png(10)}` }, /^image\/png$/],
    [{ type: "image", mimeType: "image/png", data: png(9000) }, /at most 8000 pixels/],
    [{ type: "image", mimeType: "image/svg+xml", data: btoa("<svg/>") }, /<svg\/>/],
    [{ type: "audio", mimeType: "audio/wav", data: btoa("RIFF") }, /audio\/wav.*not shown/],
    [{ type: "resource", resource: { uri: "a://b", blob: btoa("%PDF-1.4") } }, /^application\/pdf$/],
    [{ type: "resource", resource: { uri: "a://b", text: "Hello" } }, /a:\/\/b\]\nHello/],
    [{ type: "resource_link", uri: "a://c", name: "Report" }, /a:\/\/c: Report/],
    [{ type: "hologram" }, /cannot read/],
  ];
  const texts = shown({ content: blocks.map(([block]) => block) });
  blocks.forEach(([, pattern], at) => assert.match(texts[at], pattern));
});

test("structured content is added only when the text does not say it", () => {
  const withText = (text) => shown({ structuredContent: { total: 12 }, content: [{ type: "text", text }] });
  assert.deepEqual(withText('{"total": 12}'), ['{"total": 12}']);
  assert.deepEqual(withText("Found it"), ["Found it", '{"total":12}']);
});

test("any reply from a server makes a legal result", () => {
  const field = fc.oneof(fc.jsonValue({ maxDepth: 1 }), fc.constantFrom("", " ", png(5), "image/png"));
  const type = fc.constantFrom("text", "image", "audio", "resource", "resource_link", "other");
  const resource = fc.record({ blob: field, text: field, uri: field }, { requiredKeys: [] });
  const block = fc.record({ type, text: field, data: field, mimeType: field, uri: field, resource }, {
    requiredKeys: [],
  });
  const content = fc.oneof(field, fc.array(fc.oneof(block, field)));
  const reply = fc.record({ content, isError: field, structuredContent: field }, { requiredKeys: [] });
  const asked = [{ role: "user", content: "Go" }, { role: "assistant", content: [{ type: "tool_use", id: "a" }] }];
  const property = fc.property(reply, (raw) => {
    const messages = [...asked, resultsTurn([{ id: "a", result: convertResult(JSON.parse(JSON.stringify(raw))) }])];
    assert.deepEqual([...breachesOf({ messages })], []);
  });
  fc.assert(property, { seed: 2027, numRuns: 2000 });
});

scenario("a long result is cut, and its pages add up to the whole", async (box) => {
  box.shop({ report: { read: true, run: () => "🙂 line\n".repeat(300) } });
  let pages = "";
  box.api.script = ({ step, results }) => {
    if (!step) return [use("report")];
    const [page, rest] = results[0].content;
    pages += page.text;
    return /read_more with/.test(rest.text) ? [use("read_more", JSON.parse(/\{.*\}/.exec(rest.text)[0]))] : [];
  };
  await box.run(0, "--max-result-chars", "1001", "Go");
  assert.deepEqual([pages, box.api.count], ["🙂 line\n".repeat(300), 4]);
});

scenario("an image that the API refuses is dropped, and the run goes on", async (box) => {
  box.shop({
    photo: { read: true, run: ({ data }) => ({ content: [{ type: "image", mimeType: "image/png", data }] }) },
  });
  const refusal = { status: 400, error: { type: "invalid_request_error", message: "Could not process image" } };
  box.replies([use("photo", { data: png(5) })], ({ texts }) => texts[0] === "[image]" ? refusal : []);
  await box.run(0, "Go");
  assert.match(box.api.requests[2].texts[0], /image was removed/);
});
