import type { ContentBlock, Message, RawMessageStreamEvent } from "@anthropic-ai/sdk/resources/messages";
import { breakBefore } from "../base/content.ts";
import { isObject, isString, type JsonObject, losesDigits, parseJson } from "../base/json.ts";
import { wellFormed } from "../base/secrets.ts";
import type { Attempt } from "../loop/events.ts";
import type { Call, SendOptions } from "../loop/ports.ts";
import { bare } from "../loop/state.ts";
import { estimateTokens } from "../loop/toolset.ts";
import { inputTokens, usageOf } from "../loop/usage.ts";

export type ReplyHooks = Pick<SendOptions, "uniqueId" | "onText" | "onCall">;

/**
 * A reply, built from its stream or taken whole. The SDK's own builder makes a cut-off tool call look whole, forgets the
 * text that a call's input came from, and needs every event to be as Anthropic sends it.
 */
export class Reply {
  /** As much as has arrived. */
  message?: Message;
  /** Nothing more is coming. */
  hasEnded = false;
  firstBlockAt?: number;
  readonly #hooks: ReplyHooks;
  readonly #notes: Pick<Attempt, "unreadable" | "renamed" | "startTokens"> = {};
  /** By index, the blocks that have not ended, with their input so far. */
  readonly #open = new Map<number, string | undefined>();
  #text = "";
  /** With programmatic tool calling, `message_start` can already be the whole reply. */
  #stopReasonAtStart: Message["stop_reason"] = null;

  constructor(hooks: ReplyHooks) {
    this.#hooks = hooks;
  }

  get isWhole(): boolean {
    return this.hasEnded || !!this.message?.stop_reason;
  }

  /** Takes an event of the stream, or a whole message. */
  add(given: JsonObject): void {
    const event = given as unknown as RawMessageStreamEvent | Message;
    if (this.hasEnded) return;
    if (event.type === "message") {
      if (!Array.isArray(event.content)) return;
      this.#start(event);
      this.message!.stop_reason = event.stop_reason;
      return void (this.hasEnded = true);
    }
    if (event.type === "message_start") {
      this.#notes.startTokens = inputTokens(usageOf(event.message.usage)) || undefined;
      this.#start(event.message);
      this.#stopReasonAtStart = event.message.stop_reason;
      return;
    }
    if (!this.message) return;
    switch (event.type) {
      case "content_block_start":
        return this.#openBlock(event.index, event.content_block);
      case "content_block_delta":
        return this.#extend(event.index, event.delta as unknown as JsonObject);
      case "content_block_stop":
        return this.#closeBlock(event.index);
      case "message_delta": {
        const counted = Object.entries(event.usage ?? {}).filter(([, count]) => count !== null);
        Object.assign(this.message.usage, Object.fromEntries(counted));
        Object.assign(this.message, event.delta, { stop_reason: event.delta?.stop_reason ?? this.message.stop_reason });
        return;
      }
      case "message_stop":
        this.message.stop_reason ??= this.#stopReasonAtStart;
        this.hasEnded = true;
    }
  }

  #start({ content, usage, ...message }: Message): void {
    this.message = { ...message, content: [], stop_reason: null, usage: { ...usage } };
    for (const [index, block] of (content ?? []).entries()) {
      this.#openBlock(index, block);
      this.#closeBlock(index);
    }
  }

  #openBlock(index: number, block: ContentBlock): void {
    const { content } = this.message!;
    this.firstBlockAt ??= performance.now();
    content[index] = block;
    this.#open.set(index, undefined);
    if (block.type === "text") this.#say(index, block.text ?? "", true);
    if (block.type !== "tool_use") return;
    const id = this.#hooks.uniqueId(block.id);
    if (id !== block.id) (this.#notes.renamed ??= {})[id] = String(block.id ?? "");
    block.id = id;
  }

  #say(index: number, delta: string, isFirst: boolean): void {
    if (!delta || !this.#hooks.onText) return;
    const text = (isFirst ? breakBefore(this.#text, this.message!.content[index - 1]) : "") + delta;
    this.#text += text;
    this.#hooks.onText(text);
  }

  #extend(index: number, { type, ...fields }: JsonObject): void {
    if (!this.message!.content[index]) this.#openBlock(index, { type: "text", text: "" } as ContentBlock);
    const block = this.message!.content[index] as unknown as JsonObject;
    if (type === "input_json_delta") {
      return void this.#open.set(index, (this.#open.get(index) ?? "") + fields.partial_json);
    }
    if (type === "citations_delta") return void (block.citations = [...block.citations as [] ?? [], fields.citation]);
    if (type === "text_delta") this.#say(index, String(fields.text ?? ""), !block.text);
    // Every other kind of delta adds text to the block's fields of the same names.
    for (const [field, more] of Object.entries(fields)) block[field] = `${block[field] ?? ""}${more ?? ""}`;
  }

  #closeBlock(index: number): void {
    const block = this.message!.content[index] as { type: string; id: string; name: string; input?: unknown };
    const streamed = this.#open.get(index)?.trim();
    if (!this.#open.delete(index) || streamed === undefined && block.type !== "tool_use") return;
    const json = streamed || (isString(block.input) ? block.input : undefined);
    const input = json ? parseJson(json) : block.input || {};
    // An integer that came already parsed may have been rounded on the way.
    const isExact = json ? !losesDigits(json) : !hasUnsafeInteger(input);
    const isReadable = isObject(input) && isExact;
    block.input = isObject(input) ? wellFormed(input) : {};
    if (!isReadable) (this.#notes.unreadable ??= {})[block.id] = json ?? JSON.stringify(input);
    if (block.type === "tool_use") this.#hooks.onCall?.(isReadable ? bare(block as Call) : undefined);
  }

  /** The whole reply, with what was noted about it. */
  finish(): Pick<Attempt, "message" | "unreadable" | "renamed" | "startTokens"> {
    const message = this.message!;
    for (const index of [...this.#open.keys()]) this.#closeBlock(index);
    this.hasEnded = true;
    message.content = wellFormed(message.content.filter(Boolean));
    const { startTokens, ...notes } = this.#notes;
    const isAddedUp = startTokens !== undefined && startTokens < inputTokens(usageOf(message.usage));
    return { message, ...notes, startTokens: isAddedUp ? startTokens : undefined };
  }

  /** What a stream that broke is likely to be billed for. Its own count of the output comes only at the end. */
  usageSoFar(): Partial<Message["usage"]> {
    const { usage, content } = this.message!;
    const written = estimateTokens([content, ...this.#open.values()]);
    return { ...usage, output_tokens: Math.max(usage.output_tokens ?? 0, content.length && written) };
  }
}

function hasUnsafeInteger(value: unknown): boolean {
  if (typeof value === "object" && value) return Object.values(value).some(hasUnsafeInteger);
  return Number.isInteger(value) && !Number.isSafeInteger(value) && Math.abs(value as number) < 1e21;
}
