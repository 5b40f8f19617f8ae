// One `fetch` that behaves the same on Bun, Deno and Node, whose own differ in proxies, time limits and retries.
import { Buffer } from "node:buffer";
import process from "node:process";
import { unescape } from "node:querystring";
import { getProxyForUrl } from "proxy-from-env";

export type Fetch = (url: string | URL | Request, init?: RequestInit) => Promise<Response>;

interface DenoClientOptions {
  proxy?: { url: string };
  poolMaxIdlePerHost?: number;
}

const { Bun, Deno } = globalThis as { Bun?: unknown; Deno?: { createHttpClient(options: DenoClientOptions): unknown } };

export const isLoopback = (host: string): boolean => /^(127(\.\d+){3}|\[?::1\]?|(.+\.)?localhost)$/i.test(host);

export const isHttpUrl = (text: string): boolean => /^https?:\/\//i.test(text) && URL.canParse(text);

const clients = new Map<string, unknown>();

function cached<T>(key: string, create: () => T): T {
  if (!clients.has(key)) clients.set(key, create());
  return clients.get(key) as T;
}

function denoClient(proxy: string, acts: boolean): unknown {
  // Deno has no option for "no proxy", and reads these variables as each client is made.
  const { NO_PROXY } = process.env;
  if (!proxy) process.env.NO_PROXY = "*,0.0.0.0/0,::/0"; // the star covers only names
  try {
    // When a pooled connection closes, Deno sends its request again, even a POST that had arrived.
    return Deno!.createHttpClient({ ...proxy && { proxy: { url: proxy } }, ...acts && { poolMaxIdlePerHost: 0 } });
  } finally {
    if (NO_PROXY === undefined) delete process.env.NO_PROXY;
    else process.env.NO_PROXY = NO_PROXY;
  }
}

/** Node's own `fetch` takes no proxy, and gives up after 300 s of silence. */
async function nodeFetch(url: URL, init: RequestInit, proxy: string): Promise<Response> {
  const undici = await import("undici");
  const patient = { headersTimeout: 0, bodyTimeout: 0 };
  const dispatcher = cached(
    proxy,
    () => proxy ? new undici.ProxyAgent({ uri: proxy, ...patient }) : new undici.Agent(patient),
  );
  const response = await undici.fetch(url, { ...init as object, dispatcher });
  // The SDKs know only the runtime's own Response.
  const { body, status, statusText, headers } = response;
  const own = new Response(body as ReadableStream | null, { status, statusText, headers: [...headers] });
  return Object.defineProperty(own, "url", { value: response.url });
}

/** A name and password in a URL become a header, as curl makes them. */
function withoutUserInfo(url: URL, init: RequestInit): RequestInit {
  if (!url.username && !url.password) return init;
  const headers = new Headers(init.headers);
  const basic = Buffer.from(unescape(`${url.username}:${url.password}`)).toString("base64");
  if (!headers.has("authorization")) headers.set("authorization", `Basic ${basic}`);
  url.username = url.password = "";
  return { ...init, headers };
}

function send(address: Parameters<Fetch>[0], given: RequestInit, acts: boolean): Promise<Response> {
  const url = new URL(address instanceof Request ? address.url : address);
  const init = withoutUserInfo(url, given);
  const proxy = isLoopback(url.hostname) ? "" : getProxyForUrl(url.href);
  if (Bun) return fetch(url, { ...init, proxy: proxy || false, timeout: false } as RequestInit);
  if (Deno) {
    return fetch(url, {
      ...init,
      client: cached(`${acts} ${proxy}`, () => denoClient(proxy, acts)),
    } as RequestInit);
  }
  return proxy || acts ? nodeFetch(url, init, proxy) : fetch(url, init);
}

/** For a request that is harmless to repeat. */
export const fetchPooled: Fetch = (url, init = {}) => send(url, init, false);

/** For a request that does something: it is never sent twice, and its answer may take any time. */
export const fetchOnce: Fetch = (url, init = {}) => send(url, init, true);
