// The SDK's transports for a remote server, with its headers and its sign-in.
import {
  auth,
  extractWWWAuthenticateParams,
  SSEClientTransport,
  StreamableHTTPClientTransport,
  UnauthorizedError,
} from "@modelcontextprotocol/client";
import { exec } from "node:child_process";
import { promisify } from "node:util";
import { credentialsInHeaders } from "../../base/credentials.ts";
import { isObject, isString, parseJson, sameJson } from "../../base/json.ts";
import { messageOf } from "../../base/outcome.ts";
import type { Secrets } from "../../base/secrets.ts";
import { type Fetch, fetchOnce } from "../../system/network.ts";
import type { ServerConfig } from "../config/entry.ts";
import { type Login, OAuth, storedSecrets, whileRefreshing } from "./oauth.ts";
import { withExactResult } from "./pipes.ts";
import { environmentOf } from "./process.ts";

const MAX_SIGN_INS = 2;

/** A line at a time, which suits both a JSON body and a stream of events. */
function withExactResults(response: Response): Response {
  if (response.status !== 200 || !response.body) return response;
  let partial = "";
  const exact = new TransformStream<string, string>({
    transform(chunk, output) {
      const end = chunk.lastIndexOf("\n") + 1;
      if (end) output.enqueue(withExactResult(partial + chunk.slice(0, end)));
      partial = end ? chunk.slice(end) : partial + chunk;
    },
    flush: (output) => output.enqueue(withExactResult(partial)),
  });
  return new Response(
    response.body.pipeThrough(new TextDecoderStream()).pipeThrough(exact).pipeThrough(new TextEncoderStream()),
    response,
  );
}

export class Remote {
  readonly #config: ServerConfig;
  readonly #oauth?: OAuth;
  readonly #login?: Login;
  readonly #learn: Secrets["learn"];
  #helped?: Promise<Record<string, string>>;
  #latest?: StreamableHTTPClientTransport | SSEClientTransport;

  constructor(config: ServerConfig, login: Login | undefined, learn: Secrets["learn"]) {
    this.#config = config;
    this.#login = login;
    this.#learn = learn;
    // With no tokens and nobody to sign in, starting the flow would only register a client for nothing.
    if (login || storedSecrets(config).length) {
      this.#oauth = new OAuth(config, login, () => learn(storedSecrets(config)));
    }
  }

  get signsIn(): boolean {
    return this.#oauth !== undefined;
  }

  async transport(kind: "http" | "sse"): Promise<StreamableHTTPClientTransport | SSEClientTransport> {
    await (this.#helped ??= this.#askHelper());
    const url = new URL(this.#config.url!);
    const options = { authProvider: this.#oauth, fetch: this.#fetch };
    return this.#latest = kind === "sse"
      ? new SSEClientTransport(url, options)
      : new StreamableHTTPClientTransport(url, options);
  }

  /** Runs `action`, and again after a sign-in if it was refused for want of one. */
  async signedIn<T>(action: () => Promise<T>): Promise<T> {
    for (let signIns = 0;; signIns++) {
      try {
        return await action();
      } catch (error) {
        const answer = error instanceof UnauthorizedError && signIns < MAX_SIGN_INS && await this.#oauth?.signIn();
        if (!answer) throw error;
        await this.#latest!.finishAuth(answer);
      }
    }
  }

  /** A 401 proves that the request was not run, so it is sent once more if the credentials could be renewed. */
  readonly #fetch: Fetch = async (url, init = {}) => {
    // The server's headers are its own: a sign-in service elsewhere must not get them.
    if (new URL(String(url)).origin !== new URL(this.#config.url!).origin) return await fetchOnce(url, init);
    const helped = this.#helped!;
    const own = { ...this.#config.headers, ...await helped };
    const send = (extra: Record<string, string>, renewed: Record<string, string> = {}) => {
      const headers = new Headers(extra);
      for (const given of [init.headers, renewed]) {
        new Headers(given).forEach((value, name) => headers.set(name, value));
      }
      const sent = fetchOnce(url, { ...init, headers });
      return isString(init.body) && init.body.includes('"method":"tools/call"') ? sent.then(withExactResults) : sent;
    };
    const response = await send(own);
    if (response.status !== 401) return response;

    const token = /^Bearer (.+)/.exec(new Headers(init.headers).get("authorization") ?? "")?.[1];
    if (token && this.#oauth && !this.#login) {
      await response.body?.cancel();
      const again = await send(own, { authorization: `Bearer ${await this.#refresh(token, response)}` });
      if (again.status === 401) throw new UnauthorizedError();
      return again;
    }
    if (this.#helped === helped) this.#helped = this.#askHelper().catch(() => helped);
    const renewed = { ...own, ...await this.#helped };
    if (sameJson(renewed, own)) return response;
    await response.body?.cancel();
    return await send(renewed);
  };

  /** Gives a token in place of the refused one. Another call or process may have fetched it meanwhile. */
  #refresh(refused: string, response: Response): Promise<string> {
    const oauth = this.#oauth!;
    return whileRefreshing(this.#config, async () => {
      if (oauth.tokens()?.access_token === refused) {
        const { resourceMetadataUrl, scope } = extractWWWAuthenticateParams(response);
        await auth(oauth, { serverUrl: this.#config.url!, resourceMetadataUrl, scope, fetchFn: this.#fetchForSignIn });
      }
      this.#learn(storedSecrets(this.#config));
      const token = oauth.tokens()?.access_token;
      if (!token || token === refused) throw new UnauthorizedError();
      return token;
    }).catch((error) => Promise.reject(new UnauthorizedError(messageOf(error))));
  }

  readonly #fetchForSignIn: Fetch = (url, init) => fetchOnce(url, { ...init, signal: AbortSignal.timeout(20_000) });

  async #askHelper(): Promise<Record<string, string>> {
    const { headersHelper, cwd } = this.#config;
    if (!headersHelper) return {};
    const options = { cwd, env: environmentOf(this.#config), timeout: 10_000 };
    // Its command line and its output may hold credentials that nothing has taught us, so neither is quoted.
    const { stdout } = await promisify(exec)(headersHelper, options).catch(({ code, killed }) => {
      throw new Error(
        `its headersHelper ${killed ? "took over 10 s" : `exited with code ${code}`}. Run it by hand to see why`,
      );
    });
    const headers = parseJson(stdout);
    if (!isObject(headers) || !Object.values(headers).every(isString)) {
      throw new Error("its headersHelper did not print a JSON object of text values");
    }
    this.#learn(credentialsInHeaders(headers as Record<string, string>));
    return headers as Record<string, string>;
  }
}
