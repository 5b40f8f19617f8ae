// Compresses large requests, for an endpoint that can read them.
import { Buffer } from "node:buffer";
import { statSync } from "node:fs";
import { sha256 } from "../base/hash.ts";
import { DAY_MS } from "../base/text.ts";
import type { RequestBody } from "../loop/ports.ts";
import { userFile, writeCache } from "../system/home.ts";

/** Below this, compressing saves less time than a packet's jitter. */
const SMALLEST_BYTES = 16_384;
const WINDOW_BYTES = 32_768;
const HEADER = Buffer.from([0x1f, 0x8b, 8, 0, 0, 0, 0, 0, 0, 0xff]);
/** Up to this much of the end of a request is sent as it is. Each call to deflate has a fixed cost. */
const MAX_LOOSE_BYTES = 6144;
const DOUBT_MS = 600_000;
/** An endpoint that keeps starting its reply this soon has no slow link before it, and unpacking only delays it. */
const NEAR_MS = 25;
const NEAR_REPLIES = 8;

/** The first `length` bytes of a body, as deflate blocks that more can follow. */
interface Packed {
  length: number;
  blocks: Buffer[];
  crc: number;
}

type Zlib = typeof import("node:zlib");

function packed(zlib: Zlib, start: Packed, bytes: Uint8Array, length: number): Packed {
  if (length <= start.length) return start;
  const more = bytes.subarray(start.length, length);
  const dictionary = start.length ? bytes.subarray(Math.max(0, start.length - WINDOW_BYTES), start.length) : undefined;
  const block = zlib.deflateRawSync(more, { dictionary, finishFlush: zlib.constants.Z_SYNC_FLUSH });
  // A copy, as the block is a view of a far larger buffer.
  return { length, blocks: [...start.blocks, Buffer.from(block)], crc: zlib.crc32(more, start.crc) };
}

/** A request only adds to the one before it, so each byte of a conversation is compressed once. */
export class Gzip {
  readonly #marker: string;
  readonly #histories = new WeakMap<RequestBody["stable"], Packed>();
  #opening?: { text: string; packed: Packed };
  #zlib?: Zlib;
  #works = false;
  /** Requests go plain until then. */
  #plainUntil?: number;
  #isDoubted = false;
  #quickReplies = 0;

  constructor(baseURL: string) {
    this.#marker = userFile("cache", "no-gzip", sha256(baseURL).slice(0, 32));
  }

  /** Undefined when the body should go as it is. */
  async compress({ bytes, opening, stable }: RequestBody): Promise<Buffer<ArrayBuffer> | undefined> {
    if (bytes.length < SMALLEST_BYTES || this.#quickReplies >= NEAR_REPLIES) return undefined;
    this.#plainUntil ??= (statSync(this.#marker, { throwIfNoEntry: false })?.mtimeMs ?? 0) + DAY_MS;
    if (Date.now() < this.#plainUntil) return undefined;
    const zlib = this.#zlib ??= await import("node:zlib");
    if (this.#opening?.text !== opening) {
      this.#opening = {
        text: opening,
        packed: packed(zlib, { length: 0, blocks: [], crc: 0 }, bytes, Buffer.byteLength(opening)),
      };
    }
    let history = this.#histories.get(stable) ?? this.#opening.packed;
    const isShort = ({ length }: Packed) => bytes.length - length <= MAX_LOOSE_BYTES;
    if (!isShort(history)) this.#histories.set(stable, history = packed(zlib, history, bytes, stable.length));

    const whole = isShort(history) ? history : packed(zlib, history, bytes, bytes.length);
    const rest = bytes.subarray(whole.length);
    const lastBlock = Buffer.from([1, rest.length, rest.length >> 8, ~rest.length, ~rest.length >> 8]);
    const trailer = Buffer.alloc(8);
    trailer.writeUInt32LE(rest.length ? zlib.crc32(rest, whole.crc) : whole.crc);
    trailer.writeUInt32LE(bytes.length, 4);
    return Buffer.concat([HEADER, ...whole.blocks, lastBlock, rest, trailer]);
  }

  /** Whether a compressed request that failed for no clear reason is worth sending plain. */
  doubt(): boolean {
    if (this.#works) return false;
    this.#plainUntil = Math.max(this.#plainUntil ?? 0, Date.now() + DOUBT_MS);
    return this.#isDoubted = true;
  }

  /** A request has been answered. If that took going plain, later processes need not try again today. */
  settle(wasCompressed: boolean, bytes: number, failed: boolean, firstTokenMs = Infinity): void {
    if (bytes >= SMALLEST_BYTES) this.#quickReplies = firstTokenMs < NEAR_MS ? this.#quickReplies + 1 : 0;
    if (wasCompressed) this.#works ||= !failed;
    if (wasCompressed || !this.#isDoubted || bytes < SMALLEST_BYTES) return;
    this.#isDoubted = false;
    if (failed) return;
    this.#plainUntil = Date.now() + DAY_MS;
    writeCache(this.#marker, "");
  }
}
