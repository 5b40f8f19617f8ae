// One live connection to a server, on the SDK's client. This is the module that is slow to load.
import {
  Client,
  type ElicitRequest,
  type ElicitResult,
  type JSONRPCMessage,
  type JsonSchemaType,
  LOG_LEVEL_META_KEY,
  ProtocolError,
  type RequestOptions,
  SseError,
  StreamableHTTPClientTransport,
  type Tool,
  type Transport,
  UnauthorizedError,
} from "@modelcontextprotocol/client";
import { TasksClientExtension } from "@modelcontextprotocol/client/ext/tasks";
import { CfWorkerJsonSchemaValidator } from "@modelcontextprotocol/client/validators/cf-worker";
import { textOf } from "../base/content.ts";
import { fieldsOf, isObject, isString, type JsonObject } from "../base/json.ts";
import { messageOf } from "../base/outcome.ts";
import type { Secrets } from "../base/secrets.ts";
import { VERSION } from "../base/version.ts";
import type { ServerConfig } from "./config/entry.ts";
import { faultOf, statusOf } from "./faults.ts";
import { convertResult } from "./repair/results.ts";
import { Remote } from "./transport/http.ts";
import type { Login } from "./transport/oauth.ts";
import type { StdioTransport } from "./transport/stdio.ts";
import { observe, originalOf, tap } from "./transport/tap.ts";

export { convertResult, faultOf };

const MODERN = { mode: { pin: "2026-07-28" } };
const MAX_PAGES = 10_000;
const validators = new CfWorkerJsonSchemaValidator();

interface Hooks {
  login?: Login;
  elicit(request: ElicitRequest["params"]): Promise<ElicitResult>;
  onToolsChanged(): void;
  /** `details` may quote a result, and so is private to its conversation. */
  warn(text: string, details?: string): void;
  log(text: string): void;
  trace?(direction: "sent" | "received", message: JSONRPCMessage): void;
  learn: Secrets["learn"];
}

type Era = "auto" | "legacy" | "modern";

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
    await (stdio ? this.#openStdio(stdio, options) : this.#openRemote(this.#remote!, options));
    const modern = this.client.getProtocolEra() === "modern";
    tap(this.client.transport!, modern && !stdio);
    this.client.onclose = () => this.closed = true;
    // The older SSE transport reconnects by itself, to a new session that nobody has initialised.
    this.client.onerror = (error) => error instanceof SseError && this.close();
    if (modern && this.client.getServerCapabilities()?.tools?.listChanged) await this.#subscribe();
  }

  /** Old servers may exit or hang on the modern probe, while modern ones answer or cleanly refuse `initialize`. */
  async #openStdio(stdio: StdioTransport, options: RequestOptions): Promise<void> {
    const { protocol = "auto" } = this.#config;
    try {
      await this.#connect(stdio, protocol === "auto" ? "legacy" : protocol, options);
    } catch (error) {
      if (protocol !== "auto" || !(error instanceof ProtocolError)) throw error;
      await this.#connect(stdio, "modern", options).catch(() => Promise.reject(error));
    }
  }

  async #openRemote(remote: Remote, options: RequestOptions): Promise<void> {
    const { protocol = "auto", type } = this.#config;
    const connect = (kind: "http" | "sse", era: Era) =>
      remote.signedIn(async () => this.#connect(await remote.transport(kind), era, options));
    if (type?.toLowerCase() === "sse") return await connect("sse", "legacy");
    try {
      await connect("http", protocol).catch((error) => {
        // Gateways refuse the modern probe in every way there is.
        const signInFailed = remote.signsIn &&
          (error instanceof UnauthorizedError || [401, 403].includes(statusOf(error) ?? 0) && this.#hooks.login);
        if (protocol !== "auto" || signInFailed || options.signal?.aborted) throw error;
        return connect("http", "legacy");
      });
    } catch (error) {
      if (![400, 404, 405].includes(statusOf(error) ?? 0)) throw error;
      await connect("sse", "legacy").catch(() => Promise.reject(error));
    }
  }

  async #connect(transport: Transport, era: Era, options: RequestOptions): Promise<void> {
    const { elicit, onToolsChanged, warn } = this.#hooks;
    const { roots } = this.#config;
    this.#tasks = new TasksClientExtension();
    this.client = new Client({ name: "toolloop", version: VERSION }, {
      versionNegotiation: era === "modern" ? MODERN : { mode: era },
      capabilities: { ...roots && { roots: {} }, elicitation: { form: { applyDefaults: true }, url: {} } },
      extensions: [this.#tasks],
      jsonSchemaValidator: validators,
      listMaxPages: MAX_PAGES,
      logger: { warn: (text: string) => warn(text.replace("[mcp-sdk] ", "")) }, // or it prints on standard output
    });
    if (roots) this.client.setRequestHandler("roots/list", () => ({ roots: roots.map((uri) => ({ uri })) }));
    this.client.setRequestHandler("elicitation/create", ({ params }) => elicit(params));
    this.client.setNotificationHandler("notifications/tools/list_changed", onToolsChanged);
    observe(transport, (direction, message) => {
      this.#hooks.trace?.(direction, message);
      if (direction === "received") this.#notice(message);
    });
    await this.client.connect(transport, options);
  }

  /** What a server says that the SDK would drop in silence. */
  #notice(message: JSONRPCMessage): void {
    const { method, params, result } = message as JsonObject;
    if (method === "notifications/message") {
      const { level, logger, data } = fieldsOf(params);
      this.#hooks.log(
        `${[level, logger].filter(Boolean).join(" ")}: ${isString(data) ? data : JSON.stringify(data)}\n`,
      );
    }
    const asked = [message, ...Object.values(fieldsOf(fieldsOf(result).inputRequests))];
    if (asked.some((request) => fieldsOf(request).method === "sampling/createMessage")) {
      this.#hooks.warn("it asked for sampling, which toolloop does not offer. A server must call a model by itself.");
    }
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
    // A modern server sends log messages only to a request that asks for them.
    const logs = this.client.getProtocolEra() === "modern" && this.client.getServerCapabilities()?.logging;
    const params = { name, arguments: input, ...logs && { _meta: { [LOG_LEVEL_META_KEY]: "debug" } } };
    const outcome = await this.send(() => this.#tasks.callTool(params, { ...options, toolDefinition }));
    const result = outcome.kind === "task"
      ? await this.#await(outcome.task.taskId, options)
      : originalOf(outcome.result);
    if (toolDefinition) this.#checkOutput(name, fieldsOf(originalOf(toolDefinition)).outputSchema, fieldsOf(result));
    return result;
  }

  async readResource(uri: string, options: RequestOptions): Promise<unknown> {
    return originalOf(await this.send((client) => client.readResource({ uri }, { ...options, cacheMode: "bypass" })));
  }

  async promptText(name: string, values: Record<string, string>): Promise<string> {
    const { messages } = await this.send((client) => client.getPrompt({ name, arguments: values }));
    return textOf(convertResult({ content: messages.map(({ content }) => content) }).content, "\n\n");
  }

  /** Whatever goes wrong here, the task had begun, so each error is a plain one that proves nothing. */
  async #await(taskId: string, { signal, onprogress }: RequestOptions): Promise<unknown> {
    let polls = 0;
    const answered = new Set<string>(); // a question stays in the task until the server has taken its answer
    const task = await this.#tasks.waitFor(taskId, {
      signal,
      onUpdate: async (update) => {
        onprogress?.({ progress: ++polls, message: update.statusMessage });
        if (update.status !== "input_required") return;
        const answers: Record<string, ElicitResult> = {};
        for (const [key, asked] of Object.entries(update.inputRequests)) {
          if (answered.has(key)) continue;
          answered.add(key);
          answers[key] = asked.method === "elicitation/create"
            ? await this.#hooks.elicit(asked.params as ElicitRequest["params"])
            : { action: "decline" };
        }
        if (Object.keys(answers).length) await this.#tasks.update(taskId, answers, { signal });
      },
    }).catch((error) => {
      this.#tasks.cancel(taskId).catch(() => {});
      throw new Error(`the task ${taskId} was lost: ${messageOf(error)}`);
    });
    if (task.status === "completed") return task.result;
    const reasons = new Set([task.statusMessage, fieldsOf(fieldsOf(task).error).message].filter(isString));
    throw new Error([`the task ended as ${task.status}`, ...reasons].join(": "));
  }

  /** The tool has run, so a mismatch is a warning for its author and never the loss of its result. */
  #checkOutput(name: string, schema: unknown, { structuredContent, isError }: JsonObject): void {
    if (!isObject(schema) || isError || structuredContent === undefined) return;
    try {
      const { errorMessage } = validators.getValidator(schema as JsonSchemaType)(structuredContent);
      if (errorMessage) this.#hooks.warn(`the result of ${name} does not match its outputSchema.`, errorMessage);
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
