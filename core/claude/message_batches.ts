// The Model port over Message Batches. A request is queued, and its run ends there; once its batch has been collected, a
// later run gets the reply. Requests and replies wait on disk, so that memory does not grow with their number.
import { APIError } from "@anthropic-ai/sdk/core/error";
import type { MessageBatchIndividualResponse, MessageBatchResult } from "@anthropic-ai/sdk/resources/messages/batches";
import { Buffer } from "node:buffer";
import { existsSync, mkdirSync, rmSync } from "node:fs";
import { join } from "node:path";
import { sleep } from "../base/abort.ts";
import { sha256 } from "../base/hash.ts";
import { parseJson } from "../base/json.ts";
import { ToolloopError, usageError } from "../base/outcome.ts";
import { Budget } from "../loop/budget.ts";
import type { Attempt, Entry } from "../loop/events.ts";
import { apply } from "../loop/fold.ts";
import type { Model, ModelTraits, RequestBody, SendOptions } from "../loop/ports.ts";
import { modelOf, newState } from "../loop/state.ts";
import { inputTokens, usageOf } from "../loop/usage.ts";
import { linesOf, LineWriter, type Place } from "../system/lines.ts";
import { BatchesApi, sizeOfBatch } from "./batches_api.ts";
import type { Claude } from "./claude.ts";
import { diagnose, type Diagnosis, isApiError } from "./failures.ts";
import { Reply } from "./reply.ts";

const MAX_REQUESTS = 100_000;
/** The API takes 256 MB, but a batch is in memory while it is sent. */
const MAX_BYTES = 8_000_000;
const POLL_MS = { first: 200, longest: 60_000 };
/** How long a batch whose creation was cut short may take to be listed. */
const LISTING_MS = 15_000;
const CACHE_MS = 300_000;
const SMALLEST_CACHED_TOKENS = 512;
const MAX_CREATE_TRIES = 6;

/** Recorded before a batch is created. `first` is the id of a request in it, by which it can be known again. */
interface Intent {
  number: number;
  at: number;
  count: number;
  first: string;
  /** The batch's id, recorded after. */
  id?: string;
  /** All of its replies are in their journals, or it was never created. */
  done?: boolean;
}

export class MessageBatches implements Model {
  /** How many of the requests that are out have been answered. */
  readonly progress = { answered: 0, sent: 0 };
  /** The last batch took longer than a cached history lasts. */
  outlastsCache = false;
  readonly #claude: Claude;
  readonly #api: BatchesApi;
  readonly #folder: string;
  readonly #log: LineWriter;
  readonly #intents = new Map<number, Intent>();
  readonly #replies = new Map<string, Place & { file: LineWriter; batch: string }>();
  #files: LineWriter[] = [];
  #queue?: LineWriter;
  #queued: (Place & { id: string; mostUsd: number })[] = [];
  #betas?: string[];

  constructor(claude: Claude, folder: string) {
    if (claude.road.name !== "anthropic") {
      throw usageError(`The economy option needs Message Batches, which ${claude.road.name} does not have.`);
    }
    this.#claude = claude;
    this.#api = new BatchesApi(() => claude.wire.client());
    this.#folder = folder;
    mkdirSync(folder, { recursive: true, mode: 0o700 });
    const log = join(folder, "batches.jsonl");
    for (const { text, torn } of existsSync(log) ? linesOf(log) : []) {
      if (!torn) this.#intents.set(JSON.parse(text).number, JSON.parse(text));
    }
    this.#log = new LineWriter(log);
  }

  resolve(model: string): string {
    return this.#claude.resolve(model);
  }

  traits(model: string): ModelTraits {
    const traits = this.#claude.traits(model);
    return {
      ...traits,
      batched: true,
      mostUsd: traits.mostUsd && ((input, output) => traits.mostUsd!(input, output) / 2),
    };
  }

  // deno-lint-ignore require-await
  async send({ bytes }: RequestBody, options: SendOptions): Promise<Attempt> {
    const id = sha256(options.slot).slice(0, 32);
    const stored = this.#replies.get(id);
    if (stored) return this.#attemptOf(JSON.parse(stored.file.readText(stored)).result, stored.batch, options);
    const place = (this.#queue ??= this.#newFile("queue")).appendText(
      `{"custom_id":"${id}","params":${Buffer.from(bytes)}}`,
    );
    this.#queued.push({ ...place, id, mostUsd: options.mostUsd });
    this.#betas = options.betas;
    throw new ToolloopError("queued", "Its next request waits for a Message Batch.");
  }

  #attemptOf(result: MessageBatchResult, batch: string, options: SendOptions): Attempt {
    const http = { url: "/v1/messages/batches", requestHeaders: {}, requestId: batch, ms: 0 };
    if (result.type === "succeeded") {
      const reply = new Reply({ uniqueId: options.uniqueId });
      reply.add({ ...result.message, type: "message" });
      return {
        http,
        ...reply.finish(),
        costUsd: this.#claude.costOf(options.model, { ...result.message.usage, service_tier: "batch" }),
      };
    }
    const failure: Diagnosis = result.type === "errored"
      ? diagnose(new APIError(undefined, result.error, undefined, undefined, result.error.error?.type), {
        attempt: 1,
        road: this.#claude.road,
        url: http.url,
      })
      : result.type === "expired"
      ? { kind: "transient", message: "The request expired in its Message Batch.", retryInMs: 0 }
      : { kind: "fatal", message: "Its Message Batch was cancelled." };
    return {
      http,
      costUsd: 0,
      failure: this.#claude.settle({ ...failure, retryInMs: failure.retryInMs && 0 }, options.retries),
    };
  }

  /** What a conversation would have cost live, where each later request reads the one before it from the cache. */
  liveEstimate(entries: Iterable<Entry>): number {
    const state = newState();
    let usd = 0;
    let cached = 0;
    for (const entry of entries) {
      apply(state, entry);
      if (entry.type !== "response" || !entry.message) continue;
      const usage = usageOf(entry.message.usage);
      const input = inputTokens(usage);
      const read = Math.max(usage.cache_read_input_tokens, Math.min(cached, input));
      const asCached = {
        ...usage,
        input_tokens: 0,
        cache_read_input_tokens: read,
        cache_creation_input_tokens: input - read,
      };
      usd += this.#claude.costOf(modelOf(state), cached ? asCached : usage) ?? 0;
      cached = input >= SMALLEST_CACHED_TOKENS ? input : 0;
    }
    return Number(usd.toFixed(8));
  }

  #newFile(name: string): LineWriter {
    rmSync(join(this.#folder, name), { force: true });
    return new LineWriter(join(this.#folder, name));
  }

  #note(intent: Intent): void {
    this.#intents.set(intent.number, intent);
    this.#log.append(intent);
  }

  get #outstanding(): Intent[] {
    return [...this.#intents.values()].filter(({ done }) => !done);
  }

  /** Sends what has been queued, as far as the budget covers it at its worst. False if it covers none. */
  async submit(budget: Budget, signal: AbortSignal): Promise<boolean> {
    const round = new Budget(budget.limitUsd, budget.spentUsd);
    const admitted = this.#queued.filter(({ mostUsd }) => round.reserve(mostUsd));
    // One buffer serves every batch, as a new one for each would pile up faster than they are collected.
    const room = Buffer.allocUnsafe(admitted.reduce((most, { bytes }) => Math.max(most, bytes), 0) + MAX_BYTES + 16);
    for (let from = 0, to = 0; from < admitted.length; from = to) {
      for (let bytes = 0; to < admitted.length && to - from < MAX_REQUESTS && bytes < MAX_BYTES; to++) {
        bytes += admitted[to].bytes;
      }
      const body = this.#bodyOf(admitted.slice(from, to), room);
      await this.#explained(this.#create(body, { count: to - from, first: admitted[from].id }, signal), signal);
    }
    this.#queue?.close();
    this.#queue = undefined;
    this.#queued = [];
    return admitted.length > 0;
  }

  #bodyOf(requests: Place[], body: Buffer): Buffer {
    let at = body.write('{"requests":[');
    for (const place of requests) {
      at += this.#queue!.readInto(body, at, place);
      at += body.write(",", at);
    }
    body.write("]}", at - 1);
    return body.subarray(0, at + 1);
  }

  async #create(body: Uint8Array, contents: Pick<Intent, "count" | "first">, signal: AbortSignal): Promise<void> {
    for (let attempt = 1;; attempt++) {
      const intent = { number: this.#intents.size, at: Date.now(), ...contents };
      this.#note(intent);
      await this.#log.sync();
      try {
        return this.#note({ ...intent, id: (await this.#api.create(body, this.#betas, signal)).id });
      } catch (error) {
        const status = isApiError(error) && error.status || 0;
        const wasRefused = status === 529 || status >= 400 && status < 500 && status !== 408 && status !== 499;
        if (wasRefused) this.#note({ ...intent, done: true });
        else if (await this.#recover(intent, signal)) return;
        const { retryInMs } = diagnose(error, { attempt, road: this.#claude.road, url: "/v1/messages/batches" });
        if (retryInMs === undefined || attempt === MAX_CREATE_TRIES) throw error;
        await sleep(retryInMs, signal);
      }
    }
  }

  /** Looks for a batch that may have been created. The API shows what is in one only when it has ended. */
  async #recover(intent: Intent, signal: AbortSignal): Promise<boolean> {
    const seen = new Set([...this.#intents.values()].map(({ id }) => id));
    for (let isLastLook = false; !isLastLook; await sleep(isLastLook ? 0 : 1000, signal)) {
      isLastLook = Date.now() > intent.at + LISTING_MS;
      for (const batch of await this.#api.since(intent.at, signal)) {
        if (seen.has(batch.id) || sizeOfBatch(batch) !== intent.count) continue;
        seen.add(batch.id);
        await this.#fetch(batch.id, signal);
        if (!this.#replies.has(intent.first)) continue;
        this.#note({ ...intent, id: batch.id });
        return true;
      }
    }
    this.#note({ ...intent, done: true });
    return false;
  }

  /** Waits for every batch that is out, and fetches its replies. */
  async collect(signal: AbortSignal): Promise<void> {
    Object.assign(this.progress, { answered: 0, sent: this.#outstanding.reduce((sum, { count }) => sum + count, 0) });
    for (const intent of this.#outstanding) {
      await this.#explained(intent.id ? this.#fetch(intent.id, signal) : this.#recover(intent, signal), signal);
    }
    this.progress.sent = 0;
  }

  async #fetch(id: string, signal: AbortSignal): Promise<void> {
    const before = this.progress.answered;
    let batch = await this.#api.retrieve(id, signal);
    for (let ms = POLL_MS.first; batch.processing_status !== "ended"; ms = Math.min(1.5 * ms, POLL_MS.longest)) {
      this.progress.answered = before + sizeOfBatch(batch) - batch.request_counts.processing;
      await sleep(ms, signal);
      batch = await this.#api.retrieve(id, signal);
    }
    this.progress.answered = before + sizeOfBatch(batch);
    this.outlastsCache = Date.parse(batch.ended_at!) - Date.parse(batch.created_at) > CACHE_MS;

    const path = join(this.#folder, `replies-${this.#files.length}`);
    await this.#api.download(id, path, signal);
    const file = new LineWriter(path);
    this.#files.push(file);
    let count = 0;
    for (const { text, from, bytes } of linesOf(path)) {
      const line = parseJson(text) as MessageBatchIndividualResponse | undefined;
      if (line) this.#replies.set(line.custom_id, { from, bytes, file, batch: id });
      if (line) count++;
    }
    // A reply that is missing would be asked for, and paid for, again.
    if (count < sizeOfBatch(batch)) throw new Error(`only ${count} of the results of ${id} came`);
  }

  async #explained(work: Promise<unknown>, signal: AbortSignal): Promise<void> {
    try {
      await work;
    } catch (error) {
      signal.throwIfAborted();
      const { message } = this.#claude.settle(
        diagnose(error, { attempt: 1, road: this.#claude.road, url: "/v1/messages/batches" }),
        0,
      );
      throw new ToolloopError(
        "api_error",
        `Message Batches cannot be used. ${message} Nothing that was paid for is lost.`,
      );
    }
  }

  /** Every reply that was collected is now in its conversation's journal. */
  markUsed(): void {
    for (const intent of this.#outstanding) this.#note({ ...intent, done: true });
    for (const file of this.#files) file.close();
    this.#files = [];
    this.#replies.clear();
  }

  close(): void {
    for (const file of [this.#log, this.#queue, ...this.#files]) file?.close();
    if (!this.#outstanding.length) rmSync(this.#folder, { recursive: true, force: true });
  }
}
