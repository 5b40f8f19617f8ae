// One request on the wire. The SDK makes its address and headers, reads its stream and names its errors. It does not
// send it: its path for that makes all of those anew each time, and cannot retry once a stream has begun.
import { BaseAnthropic } from "@anthropic-ai/sdk/client";
import { APIError } from "@anthropic-ai/sdk/core/error";
import { Stream } from "@anthropic-ai/sdk/core/streaming";
import type { RawMessageStreamEvent } from "@anthropic-ai/sdk/resources/messages";
import { isSecretName, MASK } from "../base/secrets.ts";
import type { Exchange } from "../loop/events.ts";

const STALL_MS = 120_000;
/** Pings keep a stream from counting as stalled, so it needs an end of its own. */
const LONGEST_STREAM_MS = 3_600_000;

export interface WireOptions {
  apiKey: string;
  baseURL?: string;
  /** A reply that is silent for this long is given up, and tried again. */
  stallMs?: number;
}

interface Target {
  url: string;
  headers: Headers;
  /** The same, without secrets. */
  shown: Pick<Exchange, "url" | "requestHeaders">;
}

export class Wire {
  readonly #client: BaseAnthropic;
  readonly #apiKey: string;
  readonly #stallMs: number;
  #target?: Promise<Target>;

  constructor({ apiKey, baseURL, stallMs = STALL_MS }: WireOptions) {
    this.#apiKey = apiKey;
    this.#stallMs = stallMs;
    this.#client = new BaseAnthropic({ apiKey, baseURL: baseURL ?? null, logLevel: "off", openTelemetry: false });
  }

  get host(): string {
    return new URL(this.#client.baseURL).host;
  }

  /** Fills in `http` as it learns more. It resolves when the stream ends, whole or not. */
  async post(
    body: Uint8Array<ArrayBuffer>,
    signal: AbortSignal,
    http: Exchange,
    onEvent: (event: RawMessageStreamEvent) => void,
  ): Promise<void> {
    const { url, headers, shown } = await (this.#target ??= this.#buildTarget());
    const request = new AbortController(), abort = () => request.abort();
    const abortAfter = (ms: number) => setTimeout(() => request.abort(new Error(`timed out after ${ms / 1000} s`)), ms);
    Object.assign(http, shown);
    signal.throwIfAborted();
    signal.addEventListener("abort", abort);
    let timer = abortAfter(this.#stallMs);
    try {
      const response = await fetch(url, { method: "POST", headers, body, signal: request.signal });
      http.status = response.status;
      http.headers = this.#visible(response.headers);
      http.requestId = http.headers["request-id"];
      if (!response.ok) throw await refusalOf(response);
      clearTimeout(timer);
      timer = abortAfter(LONGEST_STREAM_MS);
      const events = Stream.fromSSEResponse(response, request, this.#client, undefined, this.#stallMs);
      for await (const event of events) onEvent(event as RawMessageStreamEvent);
    } finally {
      clearTimeout(timer);
      signal.removeEventListener("abort", abort);
    }
  }

  async #buildTarget(): Promise<Target> {
    const { url, req: { headers } } = await this.#client.buildRequest({
      method: "post",
      path: "/v1/messages",
      headers: { "content-type": "application/json" },
      timeout: this.#stallMs,
    });
    return { url, headers, shown: { url: url.replace(/\/\/[^/]*@/, "//"), requestHeaders: this.#visible(headers) } };
  }

  #visible(headers: Headers): Record<string, string> {
    const visible: Record<string, string> = {};
    headers.forEach((value, name) => {
      const secret = isSecretName(name) && !name.includes("ratelimit") || value.includes(this.#apiKey);
      visible[name] = secret ? MASK : value;
    });
    return visible;
  }
}

async function refusalOf(response: Response): Promise<APIError> {
  const text = await response.text().catch(() => "");
  try {
    return APIError.generate(response.status, JSON.parse(text), undefined, response.headers);
  } catch {
    return APIError.generate(response.status, undefined, text, response.headers); // a gateway's own page
  }
}
