import type { MessageParam } from "@anthropic-ai/sdk/resources/messages";
import { Buffer } from "node:buffer";
import { createHash, type Hash } from "node:crypto";
import type { BodyDifference } from "./events.ts";

/** A request's JSON in three parts. What changes often goes in `closing`, so that the rest is only ever added to. */
export interface BodyParts {
  opening: string;
  messages: MessageParam[];
  closing: string;
}

/** The bytes of the newest request. Each new one costs only what it adds: in time, and in the journal. */
export class Body {
  #buffer = Buffer.alloc(0);
  #length = 0;
  /** How far the last `write` got before its closing part. */
  #written?: { opening: string; messages: MessageParam[]; count: number; length: number; hash: Hash };

  get bytes(): Buffer<ArrayBuffer> {
    return this.#buffer.subarray(0, this.#length);
  }

  /** Becomes the request that `difference` describes. */
  apply({ keep, add }: Omit<BodyDifference, "sha256">): void {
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
  write({ opening, messages, closing }: BodyParts): BodyDifference {
    const extended = this.#written?.opening === opening && this.#written.messages === messages;
    const { count, length, hash } = extended ? this.#written! : { count: 0, length: 0, hash: createHash("sha256") };
    const items = messages.slice(count).map((message, at) => (count + at ? "," : "") + JSON.stringify(message));
    const text = (extended ? "" : opening) + items.join("");
    this.#written = { opening, messages, count: messages.length, length: length + Buffer.byteLength(text), hash };
    const difference = extended ? { keep: length, add: text + closing } : this.#compare(text + closing);
    this.apply(difference);
    return { ...difference, sha256: hash.update(text).copy().update(closing).digest("hex") };
  }

  #compare(text: string): Omit<BodyDifference, "sha256"> {
    if (!this.#length) return { keep: 0, add: text };
    const before = this.bytes, after = Buffer.from(text), most = Math.min(before.length, after.length);
    let keep = 0;
    while (keep < most && before[keep] === after[keep]) keep++;
    while ((after[keep] & 0xc0) === 0x80) keep--; // back to the start of a UTF-8 character
    return { keep, add: after.toString("utf8", keep) };
  }
}
