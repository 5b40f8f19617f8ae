import { BaseAnthropic } from "@anthropic-ai/sdk/client";
import type { Stream } from "@anthropic-ai/sdk/core/streaming";
import type { RawMessageStreamEvent } from "@anthropic-ai/sdk/resources/messages";
import type { Attempt, Exchange, Failure } from "../agent/events.ts";
import { usageError } from "../agent/outcome.ts";
import type { Model, ModelTraits, SendOptions } from "../agent/ports.ts";
import { isSecretName, MASK, scrub } from "../agent/secrets.ts";
import { usageOf } from "../agent/usage.ts";
import { diagnose } from "./failures.ts";
import { costOf, isPrice, type Prices, traitsOf } from "./models.ts";
import { Pace } from "./pace.ts";
import { Reply } from "./reply.ts";

/** For a client that many jobs share, where a rate limit is to be expected. */
export const RATE_LIMIT_PATIENCE_MS = 15 * 60_000;
const DEFAULT_RETRIES = 5;
const STALL_MS = 120_000;
const LONGEST_ATTEMPT_MS = 3_600_000;

export interface ClaudeOptions {
  apiKey: string;
  baseURL?: string;
  /** Adds to the built-in prices, or replaces them, by model. */
  prices?: Prices;
  /** How often one request is sent again after a passing failure. */
  maxRetries?: number;
  /** A rate limit uses up no retries while some request has succeeded within this time. */
  rateLimitPatienceMs?: number;
  /** A stream that is silent for this long is given up, and tried again. */
  stallMs?: number;
}

/** The live Model port. Conversations that share one also share its pace. */
export class Claude implements Model {
  readonly #client: BaseAnthropic;
  readonly #options: ClaudeOptions;
  readonly #pace = new Pace();
  #succeededAt = Date.now();

  constructor(options: ClaudeOptions) {
    const { apiKey, baseURL = null, stallMs = STALL_MS, prices = {} } = options;
    const [mispriced] = Object.entries(prices).find(([, price]) => !isPrice(price)) ?? [];
    if (mispriced) {
      throw usageError(`The price of ${mispriced} must look like {"input": 2, "output": 10, "cacheRead": 0.1}.`);
    }
    this.#options = options;
    this.#client = new BaseAnthropic({
      apiKey,
      baseURL,
      maxRetries: 0, // the loop retries whole turns, because the SDK cannot once a stream has begun
      timeout: stallMs,
      streamIdleTimeout: stallMs,
      logLevel: "off",
      openTelemetry: false,
    });
  }

  traits(model: string): ModelTraits {
    return traitsOf(model, this.#options.prices ?? {});
  }

  async send(body: Uint8Array<ArrayBuffer>, options: SendOptions): Promise<Attempt> {
    const http: Exchange = { url: "", requestHeaders: {}, ms: 0 }, reply = new Reply();
    const aborted: Failure = { kind: "aborted", message: "The request was cancelled." };
    if (!await this.#pace.enter(options.signal).then(() => true, () => false)) {
      return { http, failure: aborted, costUsd: 0 };
    }

    const startedAt = performance.now(), elapsed = () => Math.round(performance.now() - startedAt);
    const error = await this.#stream(body, options, http, reply, elapsed).then(
      () => "the stream ended early",
      (e) => e,
    );
    http.ms = elapsed();
    const { message, unreadable } = reply;
    const costUsd = message ? costOf(options.model, usageOf(message.usage), this.#options.prices ?? {}) : 0;
    if (reply.complete) {
      this.#pace.leave();
      this.#succeededAt = Date.now();
      return { http, message, unreadable, costUsd };
    }

    const { rateLimited, ...failure } = options.signal.aborted
      ? { ...aborted, rateLimited: false }
      : diagnose(error, options.retries);
    this.#pace.leave(rateLimited ? failure.retryInMs : undefined);
    const { maxRetries = DEFAULT_RETRIES, rateLimitPatienceMs = 0, apiKey } = this.#options;
    const patient = rateLimited && Date.now() - this.#succeededAt < rateLimitPatienceMs;
    if (failure.retryInMs !== undefined && options.retries >= maxRetries && !patient) {
      failure.retryInMs = undefined;
      failure.message += ` Gave up on ${new URL(this.#client.baseURL).host} after ${options.retries + 1} attempts.`;
    }
    if (message) failure.body = [JSON.stringify(message), failure.body].filter(Boolean).join("\n");
    return { http, failure: scrub(failure, [apiKey]), costUsd };
  }

  async #stream(
    body: Uint8Array,
    options: SendOptions,
    http: Exchange,
    reply: Reply,
    elapsed: () => number,
  ): Promise<void> {
    const stream = await this.#client.post<Stream<RawMessageStreamEvent>>("/v1/messages", {
      body,
      stream: true,
      headers: { "content-type": "application/json" },
      signal: options.signal,
      middleware: [async (request, next) => {
        http.url = request.url.replace(/\/\/[^/]*@/, "//");
        http.requestHeaders = this.#visible(request.headers);
        const response = await next(request);
        http.status = response.status;
        http.headers = this.#visible(response.headers);
        http.requestId = http.headers["request-id"];
        return response;
      }],
    });
    // Pings keep a stream from counting as stalled, so it needs an end of its own.
    const deadline = setTimeout(() => stream.controller.abort(), LONGEST_ATTEMPT_MS);
    try {
      for await (const event of stream) {
        reply.add(event);
        if (event.type === "content_block_start") http.firstTokenMs ??= elapsed();
        if (event.type === "content_block_delta" && event.delta.type === "text_delta") {
          options.onText?.(event.delta.text);
        }
      }
    } finally {
      clearTimeout(deadline);
    }
  }

  #visible(headers: Headers): Record<string, string> {
    const visible: Record<string, string> = {};
    headers.forEach((value, name) => {
      const secret = isSecretName(name) && !name.includes("ratelimit") || value.includes(this.#options.apiKey);
      visible[name] = secret ? MASK : value;
    });
    return visible;
  }
}
