// One server over time: its start, its restarts, its tool list and its calls.
import type { JSONRPCMessage, RequestOptions } from "@modelcontextprotocol/client";
import { MAX_TIMER_MS, sleep, unlessAborted } from "../base/abort.ts";
import { textBlock } from "../base/content.ts";
import { isString, sameJson } from "../base/json.ts";
import { messageOf, ToolloopError } from "../base/outcome.ts";
import type { Secrets } from "../base/secrets.ts";
import { type CallContext, failedOutput, type Notice, type ToolOutput } from "../loop/toolset.ts";
import type { ServerConfig } from "./config/entry.ts";
import type { Connection } from "./connection.ts";
import type { Fault } from "./faults.ts";
import { timeLimits } from "./time_limits.ts";
import type { Login } from "./transport/oauth.ts";
import { StdioTransport } from "./transport/stdio.ts";
import { Voice, type VoiceOptions } from "./voice.ts";

const STARTUP_MS = 30_000;
/** How long a remote server may be away, as in a deploy, before that counts as a failure. */
const OUTAGE_MS = 5000;
const OUTAGE_POLL_MS = 300;
/** Restarts in a row with no call answered between them. */
const MAX_RESTARTS = 3;
/** A server that has been given up on is not tried again for this long. */
const REST_MS = 10_000;

export interface SupervisorOptions extends VoiceOptions {
  /** Replaces each server's own `timeout`. */
  toolTimeoutMs?: number;
  /** Sees each JSON-RPC message, with secrets masked. */
  onTrace?(server: string, direction: "sent" | "received", message: JSONRPCMessage): void;
  login?: Login;
}

export interface ToolList {
  tools: unknown[];
  instructions?: string;
  hasResources: boolean;
}

export type Operation = (connection: Connection, options: RequestOptions) => Promise<unknown>;

let loading: Promise<typeof import("./connection.ts")> | undefined;
const sdk = () => loading ??= import("./connection.ts");

export class Supervisor {
  readonly config: ServerConfig;
  connection?: Connection;
  readonly #options: SupervisorOptions;
  readonly #secrets: Secrets;
  readonly #voice: Voice;
  readonly #closing = new AbortController();
  /** The newest list. It is another object only when the server's answer differs. */
  #list?: ToolList;
  #stdio?: StdioTransport;
  #starting?: Promise<Connection>;
  #refreshing?: Promise<void>;
  #failure?: { error: ToolloopError; at: number };
  #stale = false;
  #starts = 0;
  /** Connections whose session is gone, and whose other calls may still be answered. */
  readonly #retired = new Set<Connection>();

  constructor(config: ServerConfig, options: SupervisorOptions, secrets: Secrets, notify: (notice: Notice) => void) {
    this.config = config;
    this.#options = options;
    this.#secrets = secrets;
    this.#voice = new Voice(config.name, options, notify);
  }

  /** The list, when it is known to be current with nothing to wait for. */
  get currentList(): ToolList | undefined {
    return this.#failure || this.#stale || this.#refreshing || this.#starting ? undefined : this.#list;
  }

  /** A server that has died keeps its list, and is restarted by the next call that needs it. */
  async list(): Promise<ToolList> {
    if (!this.#list || this.#failure) await this.connected();
    if (this.#stale && !this.connection!.closed) this.#refreshing ??= this.#refresh();
    await this.#refreshing;
    return this.#list!;
  }

  connected(): Promise<Connection> {
    if (this.#starting) return this.#starting;
    if (this.connection && !this.connection.closed) return Promise.resolve(this.connection);
    if (this.#failure && Date.now() - this.#failure.at < REST_MS) return Promise.reject(this.#failure.error);
    return this.#starting = this.#start().finally(() => this.#starting = undefined);
  }

  async #start(): Promise<Connection> {
    const { name, startupTimeout = STARTUP_MS } = this.config;
    const limit = new AbortController();
    const signal = AbortSignal.any([this.#closing.signal, limit.signal]);
    const late = `it did not answer within ${startupTimeout / 1000} s. Raise its "startupTimeout" if it needs longer`;
    const timer = this.#options.login
      ? undefined
      : setTimeout(() => limit.abort(late), Math.min(startupTimeout, MAX_TIMER_MS));
    if (this.#starts > MAX_RESTARTS) limit.abort(`it was restarted ${MAX_RESTARTS} times and keeps dying`);
    try {
      signal.throwIfAborted();
      if (this.#list) await this.#clearAway(signal);
      signal.throwIfAborted();
      this.#starts++;
      this.#stdio = this.config.command
        ? new StdioTransport(this.config, (stream, text) => this.#voice.log(stream, text))
        : undefined;
      this.connection = await this.#patiently(() => this.#connect(signal), signal);
      this.#failure = undefined;
      return this.connection;
    } catch (error) {
      const ending = this.#stdio?.ending;
      const { text, needsSignIn } = (await sdk()).faultOf(error, name, false);
      const why = limit.signal.reason ?? ending ?? text;
      await this.#stdio?.process.stop(this.#closing.signal.aborted);
      const { url } = this.config;
      const next = url && !needsSignIn ? ` Check its url, and that it is running at ${new URL(url).origin}.` : "";
      const message = `The MCP server "${name}" is unavailable: ${why}.${this.#lastWords()}${next}`;
      this.#failure = { error: new ToolloopError("server_unavailable", this.#secrets.scrub(message)), at: Date.now() };
      this.#starts = 0;
      throw this.#failure.error;
    } finally {
      clearTimeout(timer);
    }
  }

  async #connect(signal: AbortSignal): Promise<Connection> {
    const { name } = this.config;
    const { login, onTrace, exclusive } = this.#options;
    const connection = new (await sdk()).Connection(this.config, {
      login,
      elicit: (request) => this.#voice.elicit(request),
      onToolsChanged: () => this.#stale = true,
      warn: (text, details) => this.#voice.warn(details && exclusive ? `${text} ${details}` : text),
      log: (text) => this.#voice.log("log", text),
      trace: onTrace && ((direction, message) => onTrace(name, direction, this.#secrets.scrub(message))),
      learn: this.#secrets.learn,
    });
    try {
      await unlessAborted(connection.open(this.#stdio, { signal, timeout: MAX_TIMER_MS }), signal);
      await this.#fetchList(connection, { signal, timeout: MAX_TIMER_MS });
      return connection;
    } catch (error) {
      await connection.close();
      throw error;
    }
  }

  /** Tries again through a short outage. Only for what is safe to repeat. */
  async #patiently<T>(action: () => Promise<T>, signal: AbortSignal): Promise<T> {
    const deadline = Date.now() + OUTAGE_MS;
    while (true) {
      try {
        return await action();
      } catch (error) {
        const { passing } = (await sdk()).faultOf(error, this.config.name, this.#list !== undefined);
        if (!passing || signal.aborted || Date.now() > deadline) throw error;
        await sleep(OUTAGE_POLL_MS, signal);
      }
    }
  }

  async #clearAway(signal: AbortSignal): Promise<void> {
    this.#voice.warn(`it is being restarted, as ${this.#stdio?.ending ?? "its connection ended"}.`);
    await Promise.all([this.#stdio?.process.stop(false), sleep(100 * (2 ** this.#starts - 1), signal)]);
  }

  async #fetchList(connection: Connection, options: RequestOptions): Promise<void> {
    this.#stale = false;
    const list = {
      tools: await connection.listTools(options),
      instructions: connection.client.getInstructions(),
      hasResources: !!connection.client.getServerCapabilities()?.resources,
    };
    if (!this.#list || !sameJson(list, this.#list)) this.#list = list;
  }

  async #refresh(): Promise<void> {
    const options = { timeout: this.config.startupTimeout ?? STARTUP_MS };
    try {
      await this.#patiently(() => this.#fetchList(this.connection!, options), this.#closing.signal);
    } catch (error) {
      this.#voice.warn(`it keeps its old tools: ${messageOf(error)}`);
    } finally {
      this.#refreshing = undefined;
    }
  }

  /**
   * `choose` gives the operation, from the list that the live server has, or says why there is none. A write is sent
   * again only when the server has answered that its session is gone, and so that it did not act.
   */
  async call(
    choose: (list: ToolList) => Operation | string,
    context: CallContext,
    write: boolean,
  ): Promise<ToolOutput> {
    const deadline = Date.now() + OUTAGE_MS;
    for (let tries = 1;; tries++) {
      const { output, fault } = await this.#send(choose, context);
      if (!fault || context.signal.aborted) return output;
      const renewed = fault.sessionLost && tries === 1 && (fault.notRun || !write);
      if (renewed) continue;
      if (write || !fault.passing || Date.now() > deadline) return output;
      await sleep(OUTAGE_POLL_MS, context.signal);
    }
  }

  async #send(
    choose: (list: ToolList) => Operation | string,
    context: CallContext,
  ): Promise<{ output: ToolOutput; fault?: Fault }> {
    const { faultOf, convertResult } = await sdk();
    let connection: Connection;
    let operation: Operation | string;
    try {
      const isReady = this.currentList && !this.connection!.closed && !context.signal.aborted;
      connection = isReady ? this.connection! : await unlessAborted(this.connected(), context.signal);
      operation = choose(this.currentList ?? await unlessAborted(this.list(), context.signal));
    } catch (error) {
      return { output: failedOutput(`Not run. ${context.signal.aborted ? "The run was stopped." : messageOf(error)}`) };
    }
    if (isString(operation)) return { output: failedOutput(`Not run: ${operation}.`) };

    const { timeout, maxTimeout, name } = this.config;
    const silenceMs = this.#options.toolTimeoutMs ?? timeout;
    const limits = timeLimits(context, { silenceMs, totalMs: maxTimeout }, () => this.#voice.isAsking);
    const stdio = this.#stdio;
    const pages: string[] = [];
    this.#voice.inFlight.add(pages);
    try {
      const output = convertResult(await operation(connection, limits.options));
      this.#starts = 1;
      output.content.push(...pages.map((url) => textBlock(`[The server asked the user to open ${url}]`)));
      return { output };
    } catch (error) {
      const { signal } = limits.options;
      if (signal.aborted) return { output: failedOutput(signal.reason, "unknown") };
      const fault = faultOf(error, name, connection.hasSession);
      if (fault.sessionLost) {
        connection.closed = true;
        this.#retired.add(connection);
      }
      if (fault.notRun) return { output: failedOutput(fault.text), fault };
      const why = stdio?.ending ? `${stdio.ending}.${this.#lastWords()}` : fault.text;
      return { output: failedOutput(`The server "${name}" gave no result: ${why}`, "unknown"), fault };
    } finally {
      this.#voice.inFlight.delete(pages);
      if (!this.#voice.inFlight.size) {
        for (const old of this.#retired) old.client.close();
        this.#retired.clear();
      }
      limits.clear();
    }
  }

  /** Once a shared server has taken calls, what it wrote may be about anyone's. */
  #lastWords(): string {
    return this.#list && !this.#options.exclusive ? "" : this.#voice.lastWords(this.#secrets.scrub);
  }

  async close(): Promise<void> {
    this.#closing.abort(new Error("it was closed"));
    await this.#starting?.catch(() => {});
    await Promise.all([this.connection?.close(), this.#stdio?.process.stop()]);
  }
}
