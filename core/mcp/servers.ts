import type { Prompt, Resource } from "@modelcontextprotocol/client";
import { credentialsIn, type Secret } from "../base/credentials.ts";
import { type JsonObject, sameJson } from "../base/json.ts";
import { messageOf, usageError } from "../base/outcome.ts";
import { Secrets } from "../base/secrets.ts";
import { suggest } from "../base/text.ts";
import {
  type CallContext,
  failedOutput,
  NO_TOOLS,
  type Notice,
  type ServerOutput,
  type ToolOutput,
  type Toolset,
  type ToolSource,
} from "../loop/toolset.ts";
import { claudeKeys } from "../system/environment.ts";
import type { Shelf } from "./catalogue.ts";
import { isTurnedOff, readEntry, type ServerConfig, type ServerEntry, withoutKeys } from "./config/entry.ts";
import { hashOfList, Remembered } from "./remembered.ts";
import type { Supervisor, SupervisorOptions, ToolList } from "./supervisor.ts";
import { storedSecrets } from "./transport/oauth.ts";

/** How much of one server's output one run records. */
const MAX_LOG_CHARS = 256_000;

type Cataloguing = typeof import("./catalogue.ts");

export interface McpServersOptions extends SupervisorOptions {
  /** Sends the first requests with the tools from last time, while the servers start. They are kept on disk. */
  rememberTools?: boolean;
  /** The key that no server may get, when it is not the one in the environment. */
  apiKey?: string;
  /** Sees the servers' standard error, log messages and stray output, with secrets masked. */
  onOutput?(output: ServerOutput): void;
}

export interface ServerStatus {
  name: string;
  tools: number;
  protocol?: string;
  instructions?: string;
  problem?: string;
}

export interface ServerPrompt extends Prompt {
  server: string;
  /** Fills the prompt in. */
  text(values: Record<string, string>): Promise<string>;
}

export interface ServerResource extends Resource {
  server: string;
}

/** A set of MCP servers. They start side by side on first use, and any number of chats can share them. */
export class McpServers implements ToolSource, AsyncDisposable {
  readonly configs: ServerConfig[];
  readonly #options: McpServersOptions;
  readonly #listeners = new Set<(notice: Notice) => void>();
  readonly #warnings: Set<string>;
  /** Optional servers that could not start, and why. */
  readonly #absent = new Map<Supervisor, string>();
  readonly #secrets = new Secrets();
  readonly #shelves = new WeakMap<ToolList, Shelf>();
  readonly #confirmed = new Map<string, Promise<boolean>>();
  #remembered?: Remembered;
  #loading?: Promise<Supervisor[]>;
  #cataloguing?: Promise<Cataloguing>;
  #live?: { toolset: Toolset; lists: (ToolList | undefined)[] };

  constructor(servers: Record<string, ServerEntry> | ServerConfig[], options: McpServersOptions = {}) {
    const configs = Array.isArray(servers)
      ? servers
      : Object.entries(servers).filter(([, entry]) => !isTurnedOff(entry))
        .map(([name, entry]) => readEntry(name, entry, () => "mcpServers"));
    const keys = configs.length ? [options.apiKey ?? [], claudeKeys()].flat() : [];
    this.configs = configs.map((config) => withoutKeys(config, keys));
    this.#options = options;
    this.#secrets.learn(credentialsIn(keys, "token"));
    for (const config of this.configs) this.#secrets.learn([...config.secrets, ...storedSecrets(config)]);
    this.#warnings = new Set(this.configs.flatMap(({ warnings }) => warnings));
    if (options.rememberTools && configs.length) this.#remembered = new Remembered(this.configs);
  }

  get names(): string[] {
    return this.configs.map(({ name }) => name);
  }

  /** Whether `list` would have to wait for servers to start. */
  get isCold(): boolean {
    return this.configs.length > 0 && !this.#live;
  }

  remembered(): Toolset | undefined {
    return this.#remembered?.memory?.toolset;
  }

  confirms(name: string): Promise<boolean> {
    const known = this.#remembered?.memory?.lists[name];
    if (!this.#confirmed.has(name)) {
      const list = this.#supervisorOf(name).then((supervisor) => supervisor?.list());
      this.#confirmed.set(name, list.then((live) => hashOfList(live) === known, () => false));
    }
    return this.#confirmed.get(name)!;
  }

  async list(): Promise<Toolset> {
    if (!this.configs.length) return NO_TOOLS;
    const supervisors = await this.#load();
    if (this.#live?.lists.every((known, at) => known && known === supervisors[at].currentList)) {
      return this.#live.toolset;
    }
    const lists = await Promise.all(supervisors.map((supervisor) => this.#listOf(supervisor))).catch((error) => {
      this.#remembered?.write();
      throw error;
    });
    const cataloguing = await this.#catalogue();
    if (this.#live?.lists.every((known, at) => known === lists[at])) return this.#live.toolset;

    const shelves = lists.flatMap((list, at) => list ? [this.#shelfOf(cataloguing, supervisors[at], list)] : []);
    const toolset = cataloguing.toolsetOf(shelves);
    for (const text of shelves.flatMap(({ warnings }) => warnings)) this.#warn(text);
    // Only a server's first list says what it will have at its next start.
    if (!this.#live) {
      this.#remembered?.write({
        toolset,
        lists: Object.fromEntries(this.names.map((name, at) => [name, hashOfList(lists[at])])),
      });
    }
    this.#live = { toolset, lists };
    return toolset;
  }

  async call(name: string, input: JsonObject, context: CallContext, write: boolean): Promise<ToolOutput> {
    const offered = (this.#live?.toolset ?? this.remembered())?.tools.find(({ definition }) =>
      definition.name === name
    );
    const supervisor = await this.#supervisorOf(offered?.server);
    if (!offered || !supervisor) return failedOutput(`There is no tool named ${name}.`);
    const cataloguing = await this.#catalogue();
    // The server may have restarted, or changed its list, since this call was judged.
    const choose = (list: ToolList) => {
      const tool = this.#shelfOf(cataloguing, supervisor, list).tools.get(offered.originalName ?? name);
      if (!tool) return "the server no longer has this tool";
      if (!write && !tool.readOnly) {
        return "the server no longer marks this tool as a read. Ask again, if it is still wanted";
      }
      return sameJson(tool.fixed, offered.fixed)
        ? tool.operation(input)
        : "the tool's arguments have changed. Ask again";
    };
    return await supervisor.call(choose, context, write);
  }

  secrets(): readonly Secret[] {
    return this.#secrets.all;
  }

  /** What a shared server writes may be about any of its users, so a listener hears it only if the servers are exclusive. */
  listen(listener: (notice: Notice) => void): () => void {
    const logged = new Map<string, number>();
    const bounded = (notice: Notice) => {
      if (notice.type === "warning") return listener(notice);
      if (!this.#options.exclusive) return;
      if (notice.stream === "status") return listener(notice);
      const before = logged.get(notice.server) ?? 0;
      logged.set(notice.server, before + notice.text.length);
      if (before + notice.text.length <= MAX_LOG_CHARS) listener(notice);
      else if (before <= MAX_LOG_CHARS) {
        listener({ ...notice, stream: "status", text: "Its further output is not recorded." });
      }
    };
    for (const text of this.#warnings) listener({ type: "warning", text });
    this.#listeners.add(bounded);
    return () => this.#listeners.delete(bounded);
  }

  async status(): Promise<ServerStatus[]> {
    const { tools } = await this.list();
    return (await this.#load()).map((supervisor) => ({
      name: supervisor.config.name,
      tools: tools.filter((tool) => tool.server === supervisor.config.name).length,
      protocol: supervisor.connection?.client.getNegotiatedProtocolVersion(),
      instructions: this.#secrets.scrub(supervisor.connection?.client.getInstructions()),
      problem: this.#absent.get(supervisor),
    }));
  }

  /** The prompts that the servers offer to the user. */
  prompts(): Promise<ServerPrompt[]> {
    return this.#gather("prompts", async (supervisor) => {
      const { prompts } = await (await supervisor.connected()).send((client) => client.listPrompts());
      return prompts.map((prompt) => ({
        ...prompt,
        server: supervisor.config.name,
        text: async (values) =>
          this.#secrets.scrub(await (await supervisor.connected()).promptText(prompt.name, values)),
      }));
    });
  }

  resources(): Promise<ServerResource[]> {
    return this.#gather("resources", async (supervisor) => {
      const { resources } = await (await supervisor.connected()).send((client) => client.listResources());
      return this.#secrets.scrub(resources).map((resource) => ({ ...resource, server: supervisor.config.name }));
    });
  }

  /** A resource's contents, as its server gives them. */
  async readResource(server: string, uri: string): Promise<unknown> {
    const connection = await (await this.#supervisorOf(server))!.connected();
    return this.#secrets.scrub(await connection.readResource(uri, {}));
  }

  /** Ends one server, or all of them, and starts it afresh. */
  async restart(name?: string): Promise<void> {
    if (name !== undefined && !this.names.includes(name)) {
      throw usageError(`There is no server "${name}". ${suggest(name, this.names)}`);
    }
    this.#loading = Promise.all((await this.#load()).map(async (supervisor) => {
      if (name !== undefined && supervisor.config.name !== name) return supervisor;
      await supervisor.close();
      return await this.#supervise(supervisor.config);
    }));
    await this.list();
  }

  /** Ends every server, after giving each a chance to finish. */
  async close(): Promise<void> {
    await Promise.all((await this.#loading ?? []).map((supervisor) => supervisor.close()));
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }

  async #gather<T>(capability: "prompts" | "resources", ask: (supervisor: Supervisor) => Promise<T[]>): Promise<T[]> {
    await this.list();
    const offering = (await this.#load()).filter(({ connection }) =>
      connection?.client.getServerCapabilities()?.[capability]
    );
    return (await Promise.all(offering.map(ask))).flat();
  }

  #load(): Promise<Supervisor[]> {
    return this.#loading ??= Promise.all(this.configs.map((config) => this.#supervise(config)));
  }

  async #supervise(config: ServerConfig): Promise<Supervisor> {
    const { Supervisor } = await import("./supervisor.ts");
    return new Supervisor(config, this.#options, this.#secrets, (notice) => {
      if (notice.type === "server") this.#options.onOutput?.(this.#secrets.scrub(notice));
      this.#listeners.forEach((listener) => listener(notice));
    });
  }

  async #supervisorOf(name: string | undefined): Promise<Supervisor | undefined> {
    return (await this.#load()).find(({ config }) => config.name === name);
  }

  #catalogue(): Promise<Cataloguing> {
    return this.#cataloguing ??= import("./catalogue.ts");
  }

  #shelfOf({ shelfOf }: Cataloguing, { config }: Supervisor, list: ToolList): Shelf {
    if (!this.#shelves.has(list)) this.#shelves.set(list, shelfOf(config, list, this.#secrets));
    return this.#shelves.get(list)!;
  }

  async #listOf(supervisor: Supervisor): Promise<ToolList | undefined> {
    if (this.#absent.has(supervisor)) return undefined;
    try {
      return await supervisor.list();
    } catch (error) {
      if (!supervisor.config.optional) throw error;
      this.#absent.set(supervisor, messageOf(error));
      this.#warn(`Going on without an optional server. ${messageOf(error)}`);
      return undefined;
    }
  }

  #warn(text: string): void {
    if (this.#warnings.has(text)) return;
    this.#warnings.add(text);
    this.#listeners.forEach((listener) => listener({ type: "warning", text }));
  }
}
