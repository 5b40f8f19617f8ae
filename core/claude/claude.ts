import { usageError } from "../base/outcome.ts";
import { scrub } from "../base/secrets.ts";
import { plural } from "../base/text.ts";
import type { Attempt, Exchange, Failure } from "../loop/events.ts";
import type { Model, ModelTraits, SendOptions } from "../loop/ports.ts";
import { usageOf } from "../loop/usage.ts";
import { diagnose, type Diagnosis } from "./failures.ts";
import { costOf, isPrice, type Prices, traitsOf } from "./models.ts";
import { Pace } from "./pace.ts";
import { Reply } from "./reply.ts";
import { Wire, type WireOptions } from "./wire.ts";

/** For a client that many jobs share, where a rate limit is to be expected. */
export const RATE_LIMIT_PATIENCE_MS = 15 * 60_000;
const DEFAULT_RETRIES = 5;
const ABORTED: Diagnosis = { kind: "aborted", message: "The request was cancelled." };

export interface ClaudeOptions extends WireOptions {
  /** Adds to the built-in prices, or replaces them, by model. */
  prices?: Prices;
  /** How often one request is sent again after a passing failure. */
  maxRetries?: number;
  /** A rate limit uses up no retries while some request has succeeded within this time. */
  rateLimitPatienceMs?: number;
}

/** The live Model port. Conversations that share one also share its pace. */
export class Claude implements Model {
  readonly #wire: Wire;
  readonly #options: ClaudeOptions;
  readonly #prices: Prices;
  readonly #pace = new Pace();
  #succeededAt = Date.now();

  constructor(options: ClaudeOptions) {
    this.#options = options;
    this.#prices = options.prices ?? {};
    this.#wire = new Wire(options);
    const [mispriced] = Object.entries(this.#prices).find(([, price]) => !isPrice(price)) ?? [];
    if (mispriced) {
      throw usageError(`The price of ${mispriced} must look like {"input": 2, "output": 10, "cacheRead": 0.1}.`);
    }
  }

  traits(model: string): ModelTraits {
    return traitsOf(model, this.#prices);
  }

  async send(body: Uint8Array<ArrayBuffer>, { model, retries, signal, onText }: SendOptions): Promise<Attempt> {
    const http: Exchange = { url: "", requestHeaders: {}, ms: 0 }, reply = new Reply();
    if (!await this.#pace.enter(signal).then(() => true, () => false)) return { http, failure: ABORTED, costUsd: 0 };

    const startedAt = performance.now(), elapsed = () => Math.round(performance.now() - startedAt);
    const error = await this.#wire.post(body, signal, http, (event) => {
      reply.add(event);
      if (event.type === "content_block_start") http.firstTokenMs ??= elapsed();
      if (event.type === "content_block_delta" && event.delta.type === "text_delta") onText?.(event.delta.text);
    }).then(() => "the stream ended early", (thrown) => thrown);
    http.ms = elapsed();

    const { message, unreadable } = reply, costUsd = message ? costOf(model, usageOf(message.usage), this.#prices) : 0;
    if (reply.complete) {
      this.#pace.leave();
      this.#succeededAt = Date.now();
      return { http, message, unreadable, costUsd };
    }
    const failure = this.#settle(signal.aborted ? ABORTED : diagnose(error, retries), retries);
    if (message) failure.body = [JSON.stringify(message), failure.body].filter(Boolean).join("\n");
    return { http, failure: scrub(failure, [this.#options.apiKey]), costUsd };
  }

  /** Slows the pace if the API asked for that, and decides whether this was the last attempt. */
  #settle({ rateLimited, ...failure }: Diagnosis, retries: number): Failure {
    const { maxRetries = DEFAULT_RETRIES, rateLimitPatienceMs = 0 } = this.#options;
    const patient = rateLimited && Date.now() - this.#succeededAt < rateLimitPatienceMs;
    this.#pace.leave(rateLimited ? failure.retryInMs : undefined);
    if (failure.retryInMs === undefined || retries < maxRetries || patient) return failure;
    const message = `${failure.message} Gave up on ${this.#wire.host} after ${plural(retries + 1, "attempt")}.`;
    return { ...failure, retryInMs: undefined, message };
  }
}
