// The SDK's transports for a remote server, with its headers and its sign-in.
import { SSEClientTransport, StreamableHTTPClientTransport, UnauthorizedError } from "@modelcontextprotocol/client";
import { exec } from "node:child_process";
import { promisify } from "node:util";
import { isSecretName } from "../../base/secrets.ts";
import { type ServerConfig, withoutScheme } from "../config/entry.ts";
import { type Login, OAuth, storedSecrets } from "./oauth.ts";
import { environmentOf } from "./process.ts";

const MAX_SIGN_INS = 2;

export class Remote {
  readonly #config: ServerConfig;
  readonly #oauth?: OAuth;
  readonly #learn: (secrets: string[]) => void;
  #headers?: Record<string, string>;
  #latest?: StreamableHTTPClientTransport | SSEClientTransport;

  constructor(config: ServerConfig, login: Login | undefined, learn: (secrets: string[]) => void) {
    this.#config = config;
    this.#learn = learn;
    // With no tokens and nobody to sign in, starting the flow would only register a client for nothing.
    if (login || storedSecrets(config).length) {
      this.#oauth = new OAuth(config, login, () => learn(storedSecrets(config)));
    }
  }

  async transport(kind: "http" | "sse"): Promise<StreamableHTTPClientTransport | SSEClientTransport> {
    this.#headers ??= { ...this.#config.headers, ...await this.#helperHeaders() };
    const url = new URL(this.#config.url!);
    const options = { authProvider: this.#oauth, requestInit: { headers: this.#headers } };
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

  async #helperHeaders(): Promise<Record<string, string>> {
    if (!this.#config.headersHelper) return {};
    const options = { env: environmentOf(this.#config), timeout: 10_000 };
    const { stdout } = await promisify(exec)(this.#config.headersHelper, options);
    let headers: Record<string, string>;
    try {
      headers = JSON.parse(stdout);
    } catch {
      throw new Error("its headersHelper did not print a JSON object"); // the parser's message would quote the output
    }
    this.#learn(
      Object.entries(headers).filter(([name]) => isSecretName(name)).flatMap(([, value]) => withoutScheme(value)),
    );
    return headers;
  }
}
