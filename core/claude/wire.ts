// One request on the wire. It goes through the SDK, which signs it and names its errors, and is watched as it leaves.
import type { BaseAnthropic } from "@anthropic-ai/sdk/client";
import { APIError } from "@anthropic-ai/sdk/core/error";
import { _iterSSEMessages } from "@anthropic-ai/sdk/core/streaming";
import { Buffer } from "node:buffer";
import { setImmediate as yieldToOthers } from "node:timers/promises";
import { MAX_TIMER_MS } from "../base/abort.ts";
import { isSecretName } from "../base/credentials.ts";
import { sha256 } from "../base/hash.ts";
import { fieldsOf, isString, type JsonObject } from "../base/json.ts";
import { ToolloopError } from "../base/outcome.ts";
import { MASK, type Scrub } from "../base/secrets.ts";
import { gist } from "../base/text.ts";
import { changeBetween } from "../loop/body.ts";
import type { Exchange } from "../loop/events.ts";
import { fetchOnce, fetchPooled } from "../system/network.ts";
import { isApiError } from "./failures.ts";
import type { Road } from "./providers.ts";
import type { Reply } from "./reply.ts";

/** Pings keep a stream from counting as stalled, so it needs an end of its own. */
const LONGEST_STREAM_MS = 3_600_000;
/** How long a gateway gets to end a stream once its reply is whole. An ended stream's connection is used again. */
const LINGER_MS = 1000;
/** Any other header of a request may be a gateway's credential. */
const PUBLIC_HEADER =
  /^(accept|host|user-agent|content-.*|anthropic-(version|beta|workspace-id)|x-stainless-.*|x-amz-date)$/;

export interface Post {
  body: Uint8Array<ArrayBuffer> | string;
  headers: Record<string, string>;
  /** How long a silent reply is waited for. */
  stallMs: number;
  signal: AbortSignal;
  /** Filled in as more is learned. It has a `url` once the request has left. */
  http: Exchange;
}

/** The SDK hands its `fetchOptions` on to `fetch`, which is how a request is known there. */
type Watched = RequestInit & { post?: Post; once?: boolean };

function shown(headers: Headers, isPublic: (name: string) => boolean): Record<string, string> {
  const visible: Record<string, string> = {};
  headers.forEach((value, name) => visible[name] = isPublic(name) ? value : MASK);
  return visible;
}

export class Wire {
  readonly #road: Road;
  readonly #scrub: Scrub;
  #client?: Promise<BaseAnthropic>;
  readonly #publicNames = new Map<string, boolean>();

  constructor(road: Road, scrub: Scrub) {
    this.#road = road;
    this.#scrub = scrub;
  }

  client(): Promise<BaseAnthropic> {
    return this.#client ??= this.#road.connect((fetch) => (url, { post, once, ...init }: Watched = {}) => {
      const response = (once && fetch === fetchPooled ? fetchOnce : fetch)(url, init);
      if (post) this.#noteRequest(post, String(url), init);
      return response;
    });
  }

  #noteRequest({ http, body }: Post, url: string, init: RequestInit): void {
    http.url = this.#scrub(url.replace(/\/\/[^/]*@/, "//"));
    http.requestHeaders = shown(init.headers as Headers, (name) => PUBLIC_HEADER.test(name));
    if (!isString(body) || !isString(init.body) || init.body === body) return;
    http.body = { ...changeBetween(Buffer.from(body), Buffer.from(init.body)), sha256: sha256(init.body) };
  }

  #noteResponse(http: Exchange, status: number, headers: Headers): void {
    const isPublic = (name: string) => {
      if (!this.#publicNames.has(name)) this.#publicNames.set(name, !isSecretName(name) || name.includes("ratelimit"));
      return this.#publicNames.get(name)!;
    };
    http.status = status;
    http.headers = this.#scrub(shown(headers, isPublic));
    http.requestId = http.headers["request-id"] ?? http.headers["x-amzn-requestid"];
  }

  /** Opens a connection for the first request to find. It carries no credentials, and its answer does not matter. */
  async warm(): Promise<void> {
    if (!this.#road.isDirect) return;
    const { origin } = new URL((await this.client()).baseURL);
    await fetchPooled(origin, { method: "HEAD", redirect: "manual", signal: AbortSignal.timeout(5000) })
      .then((response) => response.arrayBuffer()).catch(() => {});
  }

  /** Feeds `reply`. It resolves once that is whole, or the stream has ended without that. */
  async post(post: Post, reply: Reply): Promise<void> {
    const { body, headers, stallMs, signal, http } = post;
    const client = await this.client();
    const request = new AbortController();
    const abort = () => request.abort();
    signal.throwIfAborted();
    signal.addEventListener("abort", abort);
    try {
      const response = await client.post("/v1/messages", {
        body,
        headers: { "content-type": "application/json", ...headers },
        stream: true,
        maxRetries: 0,
        timeout: Math.min(Math.ceil(stallMs), MAX_TIMER_MS),
        signal: request.signal,
        fetchOptions: { post } as never,
      }).asResponse();
      try {
        await new Promise<void>((resolve, reject) =>
          read(response, request, stallMs, reply, resolve).then(resolve, reject)
        );
        await yieldToOthers(); // the reply's first reads leave, and the paperwork is done while they run
      } finally {
        this.#noteResponse(http, response.status, response.headers);
      }
    } catch (error) {
      if (isApiError(error) && error.status) this.#noteResponse(http, error.status, error.headers ?? new Headers());
      throw error;
    } finally {
      signal.removeEventListener("abort", abort);
    }
  }
}

async function read(
  response: Response,
  request: AbortController,
  stallMs: number,
  reply: Reply,
  onWhole: () => void,
): Promise<void> {
  const type = response.headers.get("content-type") ?? "";
  const take = (event: JsonObject) => {
    if (event.error) {
      throw new APIError(undefined, event, undefined, response.headers, fieldsOf(event.error).type as never);
    }
    reply.add(event);
  };
  const abortAfter = (ms: number) => setTimeout(() => request.abort(new Error(`timed out after ${ms / 1000} s`)), ms);
  let timer = abortAfter(type.includes("json") ? Math.min(stallMs, MAX_TIMER_MS) : LONGEST_STREAM_MS);
  try {
    if (type.includes("html")) {
      throw new ToolloopError(
        "api_error",
        `A web page answered in place of the API: ${gist(await response.text(), 200)}. Check ANTHROPIC_BASE_URL.`,
      );
    }
    if (type.includes("json")) return take({ ...JSON.parse(await response.text()), type: "message" });
    // The SDK's own reader passes over an event with no name, and some gateways name none.
    for await (const { event, data } of _iterSSEMessages(response, request, stallMs)) {
      if (!data || data === "[DONE]" || event === "ping") continue;
      const wasWhole = reply.isWhole;
      take({ type: event, ...JSON.parse(data) });
      if (reply.hasEnded) onWhole();
      if (wasWhole || !reply.isWhole) continue;
      clearTimeout(timer);
      timer = abortAfter(LINGER_MS).unref();
    }
  } catch (error) {
    request.abort();
    throw error;
  } finally {
    clearTimeout(timer);
  }
}
