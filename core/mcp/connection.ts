// One live connection to a server, on the SDK's client. This is the module that is slow to load.
import {
  Client,
  type ElicitRequest,
  type ElicitResult,
  type JsonSchemaType,
  ProtocolError,
  type RequestOptions,
  SdkHttpError,
  SseError,
  StreamableHTTPClientTransport,
  type Tool,
  type Transport,
  UnauthorizedError,
} from "@modelcontextprotocol/client";
import { TasksClientExtension } from "@modelcontextprotocol/client/ext/tasks";
import { CfWorkerJsonSchemaValidator } from "@modelcontextprotocol/client/validators/cf-worker";
import { basename } from "node:path";
import process from "node:process";
import { pathToFileURL } from "node:url";
import { textOf } from "../base/content.ts";
import { isObject, type JsonObject } from "../base/json.ts";
import { messageOf, withCause } from "../base/outcome.ts";
import { gist } from "../base/text.ts";
import { VERSION } from "../base/version.ts";
import { codeOf } from "../system/files.ts";
import type { ServerConfig } from "./config/entry.ts";
import { convertResult } from "./repair/results.ts";
import { Remote } from "./transport/http.ts";
import type { Login } from "./transport/oauth.ts";
import { LOST } from "./transport/pipes.ts";
import type { StdioTransport } from "./transport/stdio.ts";
import { originalOf, tap } from "./transport/tap.ts";

export { convertResult };

const MODERN = { mode: { pin: "2026-07-28" } };
const MAX_PAGES = 10_000;
const validators = new CfWorkerJsonSchemaValidator();

export interface Hooks {
  login?: Login;
  elicit(request: ElicitRequest["params"]): Promise<ElicitResult>;
  onToolsChanged(): void;
  warn(text: string): void;
  learn(secrets: string[]): void;
}

/** How a request failed. `refused` and `expired` mean that the server did not act on it. */
export function judge(
  error: unknown,
  { name }: ServerConfig,
): { verdict: "refused" | "expired" | "lost"; text: string; needsSignIn?: true } {
  const status = error instanceof SdkHttpError ? error.status : error instanceof SseError ? error.code : undefined;
  const cause = error instanceof Error ? error.cause : undefined, text = withCause(error);
  if (error instanceof UnauthorizedError || status === 401) {
    const text = `it needs a sign-in. Run "toolloop login ${name}", or check its headers`;
    return { verdict: "refused", text, needsSignIn: true };
  }
  if (status) {
    return {
      verdict: status === 404 || status === 400 ? "expired" : status < 500 ? "refused" : "lost",
      text: `HTTP ${status}: ${gist(text, 1000)}`,
    };
  }
  const unreached = [error, cause].some((e) => /ECONNREFUSED|ConnectionRefused|ENOTFOUND/.test(codeOf(e) ?? ""));
  return { verdict: unreached || error instanceof ProtocolError && error.code !== LOST ? "refused" : "lost", text };
}

export class Connection {
  client!: Client;
  closed = false;
  readonly #config: ServerConfig;
  readonly #hooks: Hooks;
  readonly #remote?: Remote;
  #tasks!: TasksClientExtension;
  #listed = new Map<string, Tool>();

  constructor(config: ServerConfig, hooks: Hooks) {
    this.#config = config;
    this.#hooks = hooks;
    if (config.url) this.#remote = new Remote(config, hooks.login, hooks.learn);
  }

  async open(stdio: StdioTransport | undefined, options: RequestOptions): Promise<void> {
    const { protocol = "auto", type } = this.#config, remote = this.#remote!;
    const firstOf = (first: () => Promise<void>, retries: (error: unknown) => boolean, second: () => Promise<void>) =>
      first().catch((error) => retries(error) ? second().catch(() => Promise.reject(error)) : Promise.reject(error));
    if (stdio) {
      // Old servers may exit or hang on the modern probe, while modern ones answer or cleanly refuse `initialize`.
      const connect = (era: string) => () =>
        this.#connect(stdio, era === "modern" ? MODERN : { mode: "legacy" }, options);
      await firstOf(
        connect(protocol),
        (error) => protocol === "auto" && error instanceof ProtocolError,
        connect("modern"),
      );
    } else {
      const connect = (kind: "http" | "sse", era: string) => () =>
        remote.signedIn(async () => {
          const negotiation = era === "modern" ? MODERN : { mode: era as "auto" | "legacy" };
          await this.#connect(await remote.transport(kind), negotiation, options);
        });
      const statusIn = (test: (status: number) => boolean) => (error: unknown) =>
        error instanceof SdkHttpError && test(error.status);
      const http = () =>
        firstOf(connect("http", protocol), statusIn((s) => s >= 500 && protocol === "auto"), connect("http", "legacy"));
      const sse = connect("sse", "legacy");
      await (type?.toLowerCase() === "sse" ? sse() : firstOf(http, statusIn((s) => [400, 404, 405].includes(s)), sse));
    }
    const modern = this.client.getProtocolEra() === "modern";
    tap(this.client.transport!, modern && !stdio);
    this.client.onclose = () => this.closed = true;
    // The older SSE transport reconnects by itself, to a new session that nobody has initialised.
    this.client.onerror = (error) => error instanceof SseError && this.close();
    if (modern && this.client.getServerCapabilities()?.tools?.listChanged) await this.#subscribe();
  }

  async #connect(
    transport: Transport,
    versionNegotiation: { mode: "auto" | "legacy" | { pin: string } },
    options: RequestOptions,
  ): Promise<void> {
    const { elicit, onToolsChanged, warn } = this.#hooks, folder = process.cwd();
    this.#tasks = new TasksClientExtension();
    this.client = new Client({ name: "toolloop", version: VERSION }, {
      versionNegotiation,
      capabilities: { roots: {}, elicitation: { form: { applyDefaults: true }, url: {} } },
      extensions: [this.#tasks],
      jsonSchemaValidator: validators,
      listMaxPages: MAX_PAGES,
      logger: { warn: (text: string) => warn(text.replace("[mcp-sdk] ", "")) }, // or it prints on standard output
    });
    this.client.setRequestHandler(
      "roots/list",
      () => ({ roots: [{ uri: pathToFileURL(folder).href, name: basename(folder) }] }),
    );
    this.client.setRequestHandler("elicitation/create", ({ params }) => elicit(params));
    this.client.setNotificationHandler("notifications/tools/list_changed", onToolsChanged);
    await this.client.connect(transport, options);
  }

  /** A modern server tells of changes only while a subscription is open. */
  async #subscribe(): Promise<void> {
    const subscription = await this.client.listen({ toolsListChanged: true }, { timeout: 2000 }).catch(() => undefined);
    subscription?.closed.then((by) =>
      by !== "local" &&
      setTimeout(() => this.closed || this.#subscribe().then(this.#hooks.onToolsChanged), 1000).unref()
    );
  }

  /** Runs a request, signing in first if the server asks for that. */
  send<T>(request: (client: Client) => Promise<T>): Promise<T> {
    return this.#remote?.signedIn(() => request(this.client)) ?? request(this.client);
  }

  /** The tools exactly as the server listed them. */
  async listTools(options: RequestOptions): Promise<unknown[]> {
    if (!this.client.getServerCapabilities()?.tools) return [];
    const { tools } = await this.send((client) => client.listTools(undefined, { ...options, cacheMode: "bypass" }));
    this.#listed = new Map(tools.toReversed().map((tool) => [tool.name, tool]));
    return tools.map(originalOf);
  }

  /** The result exactly as the server sent it. */
  async callTool(name: string, input: JsonObject, options: RequestOptions): Promise<unknown> {
    const toolDefinition = this.#listed.get(name);
    const outcome = await this.send(() =>
      this.#tasks.callTool({ name, arguments: input }, { ...options, toolDefinition })
    );
    const result = outcome.kind === "task"
      ? await this.#await(outcome.task.taskId, options)
      : originalOf(outcome.result);
    if (toolDefinition) this.#checkOutput(name, Object(originalOf(toolDefinition)).outputSchema, Object(result));
    return result;
  }

  async readResource(uri: string, options: RequestOptions): Promise<unknown> {
    return originalOf(await this.send((client) => client.readResource({ uri }, { ...options, cacheMode: "bypass" })));
  }

  async promptText(name: string, values: Record<string, string>): Promise<string> {
    const { messages } = await this.send((client) => client.getPrompt({ name, arguments: values }));
    return textOf(convertResult({ content: messages.map(({ content }) => content) }).content, "\n\n");
  }

  async #await(taskId: string, { signal, onprogress }: RequestOptions): Promise<unknown> {
    let polls = 0;
    try {
      const task = await this.#tasks.waitFor(taskId, {
        signal,
        onUpdate: async (update) => {
          onprogress?.({ progress: ++polls, message: update.statusMessage });
          if (update.status !== "input_required") return;
          const answers: Record<string, ElicitResult> = {};
          for (const [key, asked] of Object.entries(update.inputRequests)) {
            answers[key] = asked.method === "elicitation/create"
              ? await this.#hooks.elicit(asked.params as ElicitRequest["params"])
              : { action: "decline" };
          }
          await this.#tasks.update(taskId, answers, { signal });
        },
      });
      if (task.status === "completed") return task.result;
      return {
        isError: true,
        content: [{ type: "text", text: `The task ${task.status}. ${task.statusMessage ?? ""}` }],
      };
    } catch (error) {
      this.#tasks.cancel(taskId).catch(() => {});
      throw new Error(`the task ${taskId} was lost: ${messageOf(error)}`); // whatever the error, the task had begun
    }
  }

  /** The tool has run, so a mismatch is a warning for its author and never the loss of its result. */
  #checkOutput(name: string, schema: unknown, { structuredContent, isError }: JsonObject): void {
    if (!isObject(schema) || isError || structuredContent === undefined) return;
    try {
      const { errorMessage } = validators.getValidator(schema as JsonSchemaType)(structuredContent);
      if (errorMessage) this.#hooks.warn(`the result of ${name} does not match its outputSchema: ${errorMessage}`);
    } catch { /* a schema in a dialect that the validator does not know */ }
  }

  get hasSession(): boolean {
    return this.client.transport?.sessionId !== undefined;
  }

  async close(): Promise<void> {
    const transport = this.client?.transport;
    this.closed = true;
    if (transport instanceof StreamableHTTPClientTransport) {
      const patience = setTimeout(() => transport.close(), 500);
      await transport.terminateSession().catch(() => {});
      clearTimeout(patience);
    }
    await this.client?.close();
  }
}
