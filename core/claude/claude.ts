import type { Message } from "@anthropic-ai/sdk/resources/messages";
import { Buffer } from "node:buffer";
import type { Scrub } from "../base/secrets.ts";
import { plural } from "../base/text.ts";
import { DEFAULTS, type Definition } from "../definition.ts";
import type { Attempt, Exchange, Failure } from "../loop/events.ts";
import type { Model, ModelTraits, RequestBody, SendOptions } from "../loop/ports.ts";
import { diagnose, type Diagnosis } from "./failures.ts";
import { Gzip } from "./gzip.ts";
import { checkPrices, costOf, type Prices, resolveModel, traitsOf } from "./models.ts";
import { Pace } from "./pace.ts";
import { type Road, roadOf, type RoadOptions } from "./providers.ts";
import { Reply } from "./reply.ts";
import { type Post, Wire } from "./wire.ts";

const STALL_MS = 120_000;
/** The API may spend this long on a new output schema before it says anything. */
const COMPILE_MS = 180_000;
const RATE_LIMIT_PATIENCE_MS = 15 * 60_000;
const ABORTED: Diagnosis = { kind: "aborted", message: "The request was cancelled.", understood: true };

export interface ClaudeOptions extends RoadOptions, Pick<Definition, "maxRetries" | "stallMs"> {
  prices?: Prices;
}

/** The live Model port. Conversations that share one also share its pace. */
export class Claude implements Model {
  readonly road: Road;
  readonly wire: Wire;
  readonly #options: ClaudeOptions;
  readonly #prices: Prices;
  readonly #scrub: Scrub;
  readonly #pace = new Pace();
  readonly #traits = new Map<string, ModelTraits>();
  #gzip?: Gzip;
  #succeededAt = 0;

  constructor(options: ClaudeOptions, scrub: Scrub) {
    this.road = roadOf(options);
    this.wire = new Wire(this.road, scrub);
    this.#options = options;
    this.#prices = checkPrices(options.prices ?? {});
    this.#scrub = scrub;
  }

  readonly resolve = (model: string): string => resolveModel(model, this.road.modelPrefix);

  readonly traits = (model: string): ModelTraits => {
    if (!this.#traits.has(model)) this.#traits.set(model, traitsOf(model, this.#prices));
    return this.#traits.get(model)!;
  };

  costOf(model: string, usage: Partial<Message["usage"]>): number | null {
    return costOf(model, usage, this.#prices);
  }

  /** For many jobs at once, where a rate limit is to be expected: it uses up no retries while some requests get through. */
  patiently(): Model {
    const since = Date.now();
    const isPatient = () => Date.now() - Math.max(since, this.#succeededAt) < RATE_LIMIT_PATIENCE_MS;
    return { resolve: this.resolve, traits: this.traits, send: (body, options) => this.send(body, options, isPatient) };
  }

  async send(body: RequestBody, options: SendOptions, isPatient = () => false): Promise<Attempt> {
    const { model, attempt, signal } = options;
    const http: Exchange = { url: "", requestHeaders: {}, ms: 0 };
    const post = await this.#postOf(body, options, http);
    if (!await this.#pace.enter(signal).then(() => true, () => false)) {
      return { http, failure: this.settle(ABORTED, 0), costUsd: 0 };
    }

    const reply = new Reply(options);
    const startedAt = performance.now();
    const error = await this.wire.post(post, reply).then(() => "the stream ended early", (thrown) => thrown);
    http.ms = Math.round(performance.now() - startedAt);
    http.firstTokenMs = reply.firstBlockAt && Math.round(reply.firstBlockAt - startedAt);
    const wasCompressed = "content-encoding" in post.headers;
    if (!signal.aborted) this.#gzip?.settle(wasCompressed, body.bytes.length, !reply.message, http.firstTokenMs);
    if (reply.isWhole) {
      this.#pace.leave();
      this.#succeededAt = Date.now();
      return { http, ...reply.finish(), costUsd: this.costOf(model, reply.message!.usage) };
    }

    const diagnosis = signal.aborted ? { ...ABORTED } : diagnose(error, { attempt, road: this.road, url: http.url });
    this.#pace.leave(diagnosis.rateLimited ? diagnosis.retryInMs : undefined);
    if (diagnosis.rateLimited && isPatient()) diagnosis.uncounted = true;
    if (wasCompressed && !diagnosis.understood && this.#gzip!.doubt()) {
      const message = `${diagnosis.message} It may be unable to read a compressed request.`;
      Object.assign(diagnosis, { kind: "transient", message, retryInMs: 0, uncounted: true });
    }
    if (reply.message) diagnosis.body = [JSON.stringify(reply.message), diagnosis.body].filter(Boolean).join("\n");
    const costUsd = reply.message ? this.costOf(model, reply.usageSoFar()) : 0;
    return { http, failure: this.settle(diagnosis, options.retries, http.url), costUsd };
  }

  async #postOf(body: RequestBody, { betas, hasFormat, signal }: SendOptions, http: Exchange): Promise<Post> {
    const { baseURL } = await this.wire.client();
    const { isDirect } = this.road;
    const compressed = isDirect ? await (this.#gzip ??= new Gzip(baseURL)).compress(body) : undefined;
    return {
      // A cloud's SDK reads the body to move the model into the address, and to sign it.
      body: isDirect ? compressed ?? body.bytes : Buffer.from(body.bytes).toString(),
      headers: { ...compressed && { "content-encoding": "gzip" }, ...betas && { "anthropic-beta": String(betas) } },
      stallMs: this.#options.stallMs || STALL_MS + (hasFormat ? COMPILE_MS : 0),
      signal,
      http,
    };
  }

  /** The failure to record, which says whether this was the last attempt. */
  settle({ rateLimited: _, understood: __, ...failure }: Diagnosis, retries: number, url = ""): Failure {
    const { maxRetries = DEFAULTS.maxRetries } = this.#options;
    if (failure.retryInMs === undefined || failure.uncounted || retries < maxRetries) return this.#scrub(failure);
    const message = `${failure.message} Gave up on ${URL.canParse(url) ? new URL(url).host : "it"} after ${
      plural(retries + 1, "attempt")
    }.`;
    return this.#scrub({ ...failure, retryInMs: undefined, message });
  }
}
