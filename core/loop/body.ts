import type { MessageParam } from "@anthropic-ai/sdk/resources/messages";
import { Buffer } from "node:buffer";
import { createHash, type Hash } from "node:crypto";
import { blocksOf } from "../base/content.ts";
import type { BodyDifference } from "./events.ts";
import type { RequestBody } from "./ports.ts";

/** What ends a message's JSON: its last block, its list of blocks, and itself. */
const MESSAGE_END = "}]}";

/** A request's JSON in three parts. What changes often goes in `closing`, so that the rest is only ever added to. */
export interface BodyParts {
  opening: string;
  messages: MessageParam[];
  /** JSON to add to the last block of the last message, for this request alone. */
  marker?: string;
  closing: string;
}

type Change = Omit<BodyDifference, "sha256">;

/** How to make `after` from `before`. */
export function changeBetween(before: Uint8Array, after: Buffer): Change {
  const most = Math.min(before.length, after.length);
  let keep = 0;
  while (keep < most && before[keep] === after[keep]) keep++;
  while ((after[keep] & 0xc0) === 0x80) keep--; // back to the start of a UTF-8 character
  return { keep, add: after.toString("utf8", keep) };
}

/** The bytes of the newest request. Each new one costs only what it adds: in time, and in the journal. */
export class Body implements RequestBody {
  opening = "";
  /** How far the last `write` got before the end of its last message. */
  stable: { length: number; messages?: MessageParam[]; count: number; hash?: Hash } = { length: 0, count: 0 };
  #buffer = Buffer.alloc(0);
  #length = 0;

  get bytes(): Buffer<ArrayBuffer> {
    return this.#buffer.subarray(0, this.#length);
  }

  /** Becomes the request that this change describes. */
  apply({ keep, add }: Change): void {
    const length = keep + Buffer.byteLength(add);
    if (length > this.#buffer.length) {
      const larger = Buffer.alloc(Math.ceil(length * 1.5));
      this.#buffer.copy(larger, 0, 0, keep);
      this.#buffer = larger;
    }
    this.#buffer.write(add, keep);
    this.#length = length;
  }

  /** Becomes this request, and says how it differs from the one before. */
  write({ opening, messages, marker = "", closing }: BodyParts): BodyDifference {
    const extended = this.opening === opening && this.stable.messages === messages;
    if (!extended) this.stable = { length: 0, messages, count: 0, hash: createHash("sha256") };
    const { stable } = this;
    const added = messages.slice(stable.count).map((message, at) => {
      const json = JSON.stringify({ role: message.role, content: blocksOf(message) });
      return (stable.count + at ? `${MESSAGE_END},` : "") + json.slice(0, -MESSAGE_END.length);
    });
    const text = (extended ? "" : opening) + added.join("");
    const tail = (messages.length ? marker + MESSAGE_END : "") + closing;
    const change = extended || !this.#length
      ? { keep: stable.length, add: text + tail }
      : changeBetween(this.bytes, Buffer.from(text + tail));
    this.apply(change);
    this.opening = opening;
    stable.count = messages.length;
    stable.length = this.#length - Buffer.byteLength(tail);
    return { ...change, sha256: stable.hash!.update(text).copy().update(tail).digest("hex") };
  }
}
