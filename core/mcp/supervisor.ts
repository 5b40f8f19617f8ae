// One server over time: its start, its restarts, its tool list, and the time limits on its calls.
import type { ElicitRequest, ElicitResult, RequestOptions } from "@modelcontextprotocol/client";
import { MAX_TIMER_MS, systemClock, unlessAborted } from "../base/abort.ts";
import { messageOf, ToolloopError } from "../base/outcome.ts";
import { scrub } from "../base/secrets.ts";
import { clip } from "../base/text.ts";
import type { CallContext, Notice, ToolOutput } from "../loop/toolset.ts";
import { failedOutput } from "../tools/functions.ts";
import type { ServerConfig } from "./config/entry.ts";
import type { Connection } from "./connection.ts";
import type { Login } from "./transport/oauth.ts";
import { StdioTransport } from "./transport/stdio.ts";

const DEFAULT_MS = { startup: 30_000, call: 120_000, total: 3_600_000 };
/** Restarts in a row with no call answered between them. */
const MAX_RESTARTS = 3;
/** A server that has been given up on is not tried again for this long. */
const REST_MS = 10_000;
const LOG_TAIL_LINES = 12;

export interface ServerOptions {
  /** Replaces each server's own `timeout`. */
  toolTimeoutMs?: number;
  /** Answers a server's question to the user. Without it, every question is declined. */
  onElicit?(server: string, request: ElicitRequest["params"]): Promise<ElicitResult>;
  login?: Login;
}

export interface Listing {
  tools: unknown[];
  instructions?: string;
  hasResources: boolean;
}

export type Request = (connection: Connection, options: RequestOptions) => Promise<unknown>;

let loading: Promise<typeof import("./connection.ts")> | undefined;
const sdk = () => loading ??= import("./connection.ts");

export class Server {
  readonly config: ServerConfig;
  /** Those of its config, and any tokens learned since. */
  readonly secrets: Set<string>;
  /** The newest list. It is another object only when the server's answer differs. */
  listing?: Listing;
  connection?: Connection;
  readonly #options: ServerOptions;
  readonly #notify: (notice: Notice) => void;
  readonly #closing = new AbortController();
  #stdio?: StdioTransport;
  #starting?: Promise<Connection>;
  #refreshing?: Promise<void>;
  #failure?: { error: ToolloopError; at: number };
  #stale = false;
  #starts = 0;
  #questions = 0;
  #logTail: string[] = [];

  constructor(config: ServerConfig, options: ServerOptions, notify: (notice: Notice) => void) {
    this.config = config;
    this.secrets = new Set(config.secrets);
    this.#options = options;
    this.#notify = notify;
  }

  /** A server that has died keeps its list, and is restarted by the next call that needs it. */
  async list(): Promise<Listing> {
    if (!this.listing || this.#failure) await this.connected();
    if (this.#stale && !this.connection!.closed) this.#refreshing ??= this.#refresh();
    await this.#refreshing;
    return this.listing!;
  }

  connected(): Promise<Connection> {
    if (this.#starting) return this.#starting;
    if (this.connection && !this.connection.closed) return Promise.resolve(this.connection);
    if (this.#failure && Date.now() - this.#failure.at < REST_MS) return Promise.reject(this.#failure.error);
    return this.#starting = this.#start().finally(() => this.#starting = undefined);
  }

  async #start(): Promise<Connection> {
    const { name, startupTimeout = DEFAULT_MS.startup } = this.config, limit = new AbortController();
    const signal = AbortSignal.any([this.#closing.signal, limit.signal]);
    const late = new Error(
      `it did not answer within ${startupTimeout / 1000} s. Raise its "startupTimeout" if it needs longer`,
    );
    const timer = this.#options.login
      ? undefined
      : setTimeout(() => limit.abort(late), Math.min(startupTimeout, MAX_TIMER_MS));
    const exhausted = this.#starts > MAX_RESTARTS;
    let connection: Connection | undefined;
    try {
      if (exhausted) throw new Error(`it was restarted ${MAX_RESTARTS} times and keeps dying`);
      if (this.listing) await this.#clearAway(signal);
      signal.throwIfAborted();
      this.#starts++;
      this.#stdio = this.config.command
        ? new StdioTransport(this.config, (stream, text) => this.#log(stream, text))
        : undefined;
      connection = new (await sdk()).Connection(this.config, {
        login: this.#options.login,
        elicit: (request) => this.#elicit(request),
        onToolsChanged: () => this.#stale = true,
        warn: (text) => this.#notify({ type: "warning", text: `Server "${name}": ${text}` }),
        learn: (secrets) => secrets.forEach((secret) => this.secrets.add(secret)),
      });
      await unlessAborted(connection.open(this.#stdio, { signal, timeout: MAX_TIMER_MS }), signal);
      await this.#fetchList(connection, { signal, timeout: MAX_TIMER_MS });
      this.#failure = undefined;
      return this.connection = connection;
    } catch (error) {
      const ours = exhausted || limit.signal.aborted, ending = this.#stdio?.ending;
      const { text, needsSignIn } = (await sdk()).judge(error, this.config);
      const why = ours ? messageOf(limit.signal.reason ?? error) : ending ?? text;
      await Promise.all([connection?.close(), this.#stdio?.process.stop(this.#closing.signal.aborted)]);
      const { url } = this.config;
      const next = url && !needsSignIn ? ` Check its url, and that it is running at ${new URL(url).origin}.` : "";
      const message = `The MCP server "${name}" is unavailable: ${why}.${this.#lastWords()}${next}`;
      this.#failure = { error: new ToolloopError("server_unavailable", message), at: Date.now() };
      this.#starts = 0;
      throw this.#failure.error;
    } finally {
      clearTimeout(timer);
    }
  }

  async #clearAway(signal: AbortSignal): Promise<void> {
    const text = `Server "${this.config.name}" is being restarted: ${this.#stdio?.ending ?? "its connection ended"}.`;
    this.#notify({ type: "warning", text });
    await Promise.all([this.#stdio?.process.stop(false), systemClock.sleep(100 * (2 ** this.#starts - 1), signal)]);
  }

  async #fetchList(connection: Connection, options: RequestOptions): Promise<void> {
    this.#stale = false;
    const tools = await connection.listTools(options), { client } = connection;
    const listing = {
      tools,
      instructions: client.getInstructions(),
      hasResources: !!client.getServerCapabilities()?.resources,
    };
    if (!this.listing || JSON.stringify(listing) !== JSON.stringify(this.listing)) this.listing = listing;
  }

  async #refresh(): Promise<void> {
    try {
      await this.#fetchList(this.connection!, { timeout: this.config.startupTimeout ?? DEFAULT_MS.startup });
    } catch (error) {
      this.#notify({ type: "warning", text: `Server "${this.config.name}" keeps its old tools: ${messageOf(error)}` });
    } finally {
      this.#refreshing = undefined;
    }
  }

  /** Sends a request at most once, unless the server says that it did not act on it. */
  async call(request: Request, context: CallContext, mayResend = true): Promise<ToolOutput> {
    const { judge, convertResult } = await sdk();
    let connection: Connection;
    try {
      connection = await unlessAborted(this.connected(), context.signal);
    } catch (error) {
      return failedOutput(`Not run. ${context.signal.aborted ? "The run was stopped." : messageOf(error)}`);
    }
    const limits = this.#limits(context), stdio = this.#stdio;
    try {
      const result = await request(connection, limits.options);
      this.#starts = 1;
      return convertResult(result);
    } catch (error) {
      if (context.signal.aborted) return failedOutput("The call was cancelled.", "unknown");
      const { verdict, text } = judge(error, this.config), { signal } = limits.options;
      if (signal.aborted) return failedOutput(signal.reason, "unknown");
      if (verdict === "expired" && mayResend && connection.hasSession) {
        connection.closed = true;
        await connection.client.close();
        return this.call(request, context, false);
      }
      if (verdict !== "lost") return failedOutput(text);
      const why = stdio?.ending ? `${stdio.ending}.${this.#lastWords()}` : text;
      return failedOutput(`The server "${this.config.name}" gave no answer: ${why}`, "unknown");
    } finally {
      limits.clear();
    }
  }

  /** The limit on silence starts again with each sign of progress, and waits while a person is being asked. */
  #limits({ signal, onProgress }: CallContext): { options: RequestOptions & { signal: AbortSignal }; clear(): void } {
    const silenceMs = this.#options.toolTimeoutMs ?? this.config.timeout ?? DEFAULT_MS.call;
    const limit = new AbortController();
    const silence = setTimeout(
      () =>
        this.#questions ? silence.refresh() : limit.abort(`Timed out after ${silenceMs / 1000} s, and was cancelled.`),
      Math.min(silenceMs, MAX_TIMER_MS),
    );
    const cancel = () => limit.abort("The run was stopped.");
    signal.addEventListener("abort", cancel);
    const options = {
      signal: limit.signal,
      timeout: Math.min(this.config.maxTimeout ?? Math.max(DEFAULT_MS.total, silenceMs), MAX_TIMER_MS),
      onprogress(progress: Parameters<NonNullable<CallContext["onProgress"]>>[0]) {
        silence.refresh();
        onProgress?.(progress);
      },
    };
    const clear = () => {
      clearTimeout(silence);
      signal.removeEventListener("abort", cancel);
    };
    return { options, clear };
  }

  async #elicit(request: ElicitRequest["params"]): Promise<ElicitResult> {
    const { name } = this.config;
    this.#questions++;
    try {
      const answer = await this.#options.onElicit?.(name, request) ?? { action: "decline" as const };
      this.#notify({
        type: "server",
        server: name,
        stream: "status",
        text: `Asked "${request.message}": ${answer.action}`,
      });
      return answer;
    } finally {
      this.#questions--;
    }
  }

  #log(stream: "stdout" | "stderr", text: string): void {
    // Stack frames would push the error itself out of view.
    const lines = text.split("\n").filter((line) => line.trim() && !/^\s+at /.test(line));
    this.#logTail = [...this.#logTail, ...lines.slice(-LOG_TAIL_LINES)].slice(-LOG_TAIL_LINES);
    this.#notify({ type: "server", server: this.config.name, stream, text });
  }

  #lastWords(): string {
    const lines = this.#logTail.map((line) => `\n  | ${clip(scrub(line, this.secrets), 300)}`);
    return lines.length ? ` It last wrote:${lines.join("")}` : "";
  }

  async close(): Promise<void> {
    this.#closing.abort(new Error("it was closed"));
    await this.#starting?.catch(() => {});
    await Promise.all([this.connection?.close(), this.#stdio?.process.stop()]);
  }
}
