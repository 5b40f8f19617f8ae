import type { Message, RawMessageStreamEvent } from "@anthropic-ai/sdk/resources/messages";
import { isObject, type JsonObject } from "../base/json.ts";
import { scrub } from "../base/secrets.ts";

/**
 * A reply, built from its stream. The SDK's own builder makes a cut-off tool call look whole, and forgets the text that
 * a call's input came from.
 */
export class Reply {
  /** As much as has arrived. */
  message?: Message;
  complete = false;
  unreadable?: Record<string, string>;
  readonly #inputs = new Map<number, string>();

  add(event: RawMessageStreamEvent): void {
    if (event.type === "message_start") return void (this.message = { ...event.message, content: [] });
    const { message } = this;
    if (!message) return;
    switch (event.type) {
      case "content_block_start":
        message.content[event.index] = event.content_block;
        return;
      case "content_block_delta": {
        const { delta, index } = event, block = message.content[index] as unknown as JsonObject;
        if (delta.type === "input_json_delta") {
          this.#inputs.set(index, (this.#inputs.get(index) ?? "") + delta.partial_json);
        } else if (delta.type === "citations_delta") block.citations = [...block.citations as [] ?? [], delta.citation];
        else extend(block, delta);
        return;
      }
      case "message_delta": {
        const counted = Object.entries(event.usage ?? {}).filter(([, count]) => count !== null);
        Object.assign(message.usage, Object.fromEntries(counted));
        Object.assign(message, event.delta);
        return;
      }
      case "message_stop":
        for (const [index, json] of this.#inputs) this.#readInput(message.content[index] as { id: string }, json);
        message.content = scrub(message.content.filter(Boolean));
        this.complete = true;
    }
  }

  #readInput(block: { id: string; input?: unknown }, json: string): void {
    let input: unknown;
    try {
      input = JSON.parse(json.trim() || "{}");
    } catch { /* noted below */ }
    block.input = isObject(input) ? input : {};
    if (!isObject(input) || losesDigits(json)) (this.unreadable ??= {})[block.id] = json;
  }
}

/** Every other kind of delta adds text to the block's fields of the same names. */
function extend(block: JsonObject, { type: _, ...fields }: { type: string }): void {
  for (const [field, more] of Object.entries(fields)) block[field] = `${block[field] ?? ""}${more ?? ""}`;
}

/** An id such as 12345678901234567890 would reach the tool as another number. */
function losesDigits(json: string): boolean {
  if (!/\d{16}/.test(json)) return false;
  const tokens = json.match(/"[^"\\]*(?:\\.[^"\\]*)*"|[-\d.eE+]+/g) ?? [];
  return tokens.some((token) => /^-?\d{16,}$/.test(token) && String(Number(token)) !== token);
}
