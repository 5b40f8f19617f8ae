// Who may reach the server: by which host and origin, and with which token.
import type { Context, MiddlewareHandler } from "hono";
import { getCookie, setCookie } from "hono/cookie";
import { Buffer } from "node:buffer";
import { createHmac, randomBytes, timingSafeEqual } from "node:crypto";
import { sha256 } from "../base/hash.ts";
import { isString } from "../base/json.ts";
import { usageError } from "../base/outcome.ts";
import { DAY_MS } from "../base/text.ts";
import { isHttpUrl, isLoopback } from "../system/network.ts";

const COOKIE_DAYS = 30;
const SHORTEST_TOKEN = 16;

export const madeUpToken = (): string => randomBytes(24).toString("base64url");

const isSame = (given: string | undefined, expected: string): boolean =>
  timingSafeEqual(Buffer.from(sha256(given ?? "")), Buffer.from(sha256(expected)));

const bearerOf = (context: Context): string | undefined =>
  /^Bearer +(.+)/i.exec(context.req.header("authorization") ?? "")?.[1];

export interface AccessOptions {
  callToken: string;
  approveToken: string;
  /** The address that people use, when there is a proxy in front. */
  publicUrl?: string;
}

export class Access {
  /** Signs in from the printed link for as long as this process lives, so that the token itself need not be printed. */
  readonly linkCode: string = madeUpToken();
  readonly #options: AccessOptions;
  readonly #public?: URL;
  /** Made from the token, so that it holds across restarts and replicas, and ends when the token is changed. */
  readonly #cookie: { name: string; value: string };

  constructor(options: AccessOptions) {
    const { callToken, approveToken, publicUrl } = options;
    if (callToken === approveToken) {
      throw usageError("The call token and the approve token are the same, so a caller could approve. Change one.");
    }
    if (Math.min(callToken.length, approveToken.length) < SHORTEST_TOKEN) {
      throw usageError(
        `A token of under ${SHORTEST_TOKEN} characters could be guessed. Set a longer one, or none to have one made up.`,
      );
    }
    if (publicUrl !== undefined && !isHttpUrl(publicUrl)) {
      throw usageError("The publicUrl option must start with https:// or http://.");
    }
    this.#options = options;
    this.#public = publicUrl === undefined ? undefined : new URL(publicUrl);
    const derived = (purpose: string) => createHmac("sha256", approveToken).update(purpose).digest("hex");
    this.#cookie = { name: `toolloop_${derived("name").slice(0, 8)}`, value: derived("session") };
  }

  /** A page elsewhere can make a browser ask this server, by its address or by a name that has been rebound to it. */
  readonly refuseForeign: MiddlewareHandler = async (context, next) => {
    const host = context.req.header("host")?.toLowerCase() ?? "";
    const origin = context.req.header("origin");
    const isOurHost = host === this.#public?.host || isLoopback(host.replace(/:\d+$/, ""));
    const isOurOrigin = origin === undefined || origin === this.#public?.origin || origin === `http://${host}`;
    if (isOurHost && isOurOrigin) return await next();
    return context.json({
      error: `This server does not answer for that ${
        isOurHost ? "origin" : "host"
      }. Behind a proxy, start it with its public URL.`,
    }, 403);
  };

  mayCall(context: Context): boolean {
    return isSame(bearerOf(context), this.#options.callToken);
  }

  mayApprove(context: Context): boolean {
    return isSame(bearerOf(context), this.#options.approveToken) ||
      isSame(getCookie(context, this.#cookie.name), this.#cookie.value);
  }

  signIn(context: Context, token: unknown): boolean {
    if (!isString(token) || !isSame(token, this.linkCode) && !isSame(token.trim(), this.#options.approveToken)) {
      return false;
    }
    const secure = this.#public?.protocol === "https:";
    setCookie(context, this.#cookie.name, this.#cookie.value, {
      httpOnly: true,
      sameSite: "Lax",
      secure,
      maxAge: COOKIE_DAYS * DAY_MS / 1000,
    });
    return true;
  }
}
