import type { Message } from "@anthropic-ai/sdk/resources/messages";

/** A whole reply as the server-sent events that the Messages API would stream it in. */
export function* streamOf({ content, stop_reason, usage, ...message }: Message): Generator<string> {
  const event = (type: string, data: object = {}) => `event: ${type}\ndata: ${JSON.stringify({ type, ...data })}\n\n`;
  yield event("message_start", {
    message: { ...message, content: [], stop_reason: null, usage: { ...usage, output_tokens: 0 } },
  });
  for (const [index, block] of content.entries()) {
    const [start, deltas] = block.type === "text"
      ? [{ text: "" }, (block.text.match(/\s*\S+|\s+/g) ?? []).map((text) => ({ type: "text_delta", text }))]
      : block.type === "tool_use"
      ? [{ input: {} }, [{ type: "input_json_delta", partial_json: JSON.stringify(block.input) }]]
      : [{}, []];
    yield event("content_block_start", { index, content_block: { ...block, ...start } });
    for (const delta of deltas) yield event("content_block_delta", { index, delta });
    yield event("content_block_stop", { index });
  }
  yield event("message_delta", { delta: { stop_reason }, usage });
  yield event("message_stop");
}
