// A reply as the API streams it: every value in pieces, and the bytes in chunks that end anywhere.
import { Buffer } from "node:buffer";
import { setImmediate as nextTurn } from "node:timers/promises";

/** Gives numbers from 0 up to 1, the same ones for the same seed. */
export function seeded(seed) {
  let state = Math.imul(seed + 1, 0x9e3779b1);
  return () => {
    state = Math.imul(state, 1664525) + 1013904223 | 0;
    return (state >>> 8) / 2 ** 24;
  };
}

/** Anything with more than one item is cut at least once. With no `random`, nothing is. */
function cut(items, random) {
  if (!random || items.length < 2) return items.length ? [items] : [];
  const points = new Set(Array.from({ length: 3 }, () => 1 + Math.floor(random() * (items.length - 1))));
  const edges = [0, ...[...points].sort((a, b) => a - b), items.length];
  return edges.slice(1).map((end, at) => items.slice(edges[at], end));
}

/** What a block starts as, and its deltas. `json` is a call's input as text, where that is not what JavaScript gives. */
function partsOf({ json, ...block }, random) {
  const deltas = (type, field, text) => cut([...text], random).map((piece) => ({ type, [field]: piece.join("") }));
  if (block.type === "text") {
    const cited = (block.citations ?? []).map((citation) => ({ type: "citations_delta", citation }));
    return [{ type: "text", text: "" }, [...cited, ...deltas("text_delta", "text", block.text)]];
  }
  if (block.type === "thinking") {
    const signed = { type: "signature_delta", signature: block.signature };
    return [{ ...block, thinking: "", signature: "" }, [
      ...deltas("thinking_delta", "thinking", block.thinking),
      signed,
    ]];
  }
  if (!block.input) return [block, []];
  return [{ ...block, input: {} }, deltas("input_json_delta", "partial_json", json ?? JSON.stringify(block.input))];
}

/** The events in groups: the start, then each block, then the end. */
export function eventsOf({ content, stop_reason, usage, container, ...message }, random) {
  const start = { ...message, content: [], stop_reason: null, usage: { ...usage, output_tokens: 1 } };
  const blocks = content.map((block, index) => {
    const [content_block, deltas] = partsOf(block, random);
    return [
      { type: "content_block_start", index, content_block },
      ...deltas.map((delta) => ({ type: "content_block_delta", index, delta })),
      { type: "content_block_stop", index },
    ];
  });
  const end = [{ type: "message_delta", delta: { stop_reason, container }, usage }, { type: "message_stop" }];
  return [[{ type: "message_start", message: start }, { type: "ping" }], ...blocks, end];
}

export const sse = (events) =>
  events.map((event) => `event: ${event.type}\ndata: ${JSON.stringify(event)}\n\n`).join("");

export async function writeInChunks(response, text, random) {
  for (const chunk of cut(Buffer.from(text), random)) {
    response.write(chunk);
    if (random) await nextTurn();
  }
}
