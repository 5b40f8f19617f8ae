import type { Prompt } from "@modelcontextprotocol/client";
import type { JsonObject } from "../base/json.ts";
import { messageOf } from "../base/outcome.ts";
import type { CallContext, Notice, ToolOutput, Toolset, ToolSource } from "../loop/toolset.ts";
import { findApiKey } from "../system/environment.ts";
import { failedOutput } from "../tools/functions.ts";
import type { Catalogue } from "./catalogue.ts";
import { readEntry, type ServerConfig, type ServerEntry, withoutApiKey } from "./config/entry.ts";
import { Remembered } from "./remembered.ts";
import type { Listing, Server, ServerOptions } from "./supervisor.ts";
import { storedSecrets } from "./transport/oauth.ts";

/** How much of one server's log output one run records. */
const MAX_LOG_CHARS = 256_000;
const NO_TOOLS: Toolset = { tools: [] };

let cataloguing: Promise<typeof import("./catalogue.ts")> | undefined;

export interface McpServersOptions extends ServerOptions {
  /** Sends the first request with the tools from last time, while the servers start. They are kept on disk. */
  rememberTools?: boolean;
  /** The key that no server may get, when it is not the one in the environment. */
  apiKey?: string;
}

export interface ServerStatus {
  name: string;
  tools: number;
  protocol?: string;
  problem?: string;
}

/** A set of MCP servers. They start side by side on first use, and any number of chats can share them. */
export class McpServers implements ToolSource, AsyncDisposable {
  readonly #configs: ServerConfig[];
  readonly #options: McpServersOptions;
  readonly #listeners = new Set<(notice: Notice) => void>();
  readonly #warnings: Set<string>;
  /** Optional servers that could not start, and why. */
  readonly #absent = new Map<Server, string>();
  readonly #knownSecrets: string[];
  #remembered?: Remembered;
  #loading?: Promise<Server[]>;
  #servers: Server[] = [];
  #catalogue?: Catalogue & { from: (Listing | undefined)[] };

  constructor(servers: Record<string, ServerEntry> | ServerConfig[], options: McpServersOptions = {}) {
    const configs = Array.isArray(servers) ? servers : Object.entries(servers).filter(([, entry]) => !entry?.disabled)
      .map(([name, entry]) => readEntry(name, entry, () => "mcpServers"));
    const apiKey = options.apiKey ?? findApiKey();
    this.#configs = configs.map((config) => withoutApiKey(config, apiKey));
    this.#options = options;
    this.#knownSecrets = [
      apiKey ?? "",
      ...this.#configs.flatMap((config) => [...config.secrets, ...storedSecrets(config)]),
    ];
    this.#warnings = new Set(this.#configs.flatMap(({ warnings }) => warnings));
    if (options.rememberTools && configs.length) this.#remembered = new Remembered(this.#configs);
  }

  get names(): string[] {
    return this.#configs.map(({ name }) => name);
  }

  remembered(): Toolset | undefined {
    return this.#remembered?.read();
  }

  async list(): Promise<Toolset> {
    if (!this.#configs.length) return NO_TOOLS;
    const servers = await this.#load(), remembered = this.#remembered;
    this.#remembered = undefined; // only a server's first list says what it will have at its next start
    const listings = await Promise.all(servers.map((server) => this.#listOf(server))).catch((error) => {
      remembered?.write();
      throw error;
    });
    const { catalogueOf } = await (cataloguing ??= import("./catalogue.ts"));
    if (!this.#catalogue?.from.every((known, at) => known === listings[at])) {
      const present = servers.flatMap((server, at): [Server, Listing][] =>
        listings[at] ? [[server, listings[at]]] : []
      );
      this.#catalogue = { ...catalogueOf(present, this.secrets()), from: listings };
      for (const text of this.#catalogue.warnings) this.#warn(text);
    }
    remembered?.write(this.#catalogue.toolset);
    return this.#catalogue.toolset;
  }

  call(name: string, input: JsonObject, context: CallContext): Promise<ToolOutput> {
    const route = this.#catalogue?.routes.get(name);
    return route?.server.call(route.request(input), context) ??
      Promise.resolve(failedOutput(`There is no tool named ${name}.`));
  }

  secrets(): string[] {
    return [...this.#knownSecrets, ...this.#servers.flatMap((server) => [...server.secrets])];
  }

  listen(listener: (notice: Notice) => void): () => void {
    const logged = new Map<string, number>();
    const bounded = (notice: Notice) => {
      if (notice.type !== "server" || notice.stream === "status") return listener(notice);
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
    return this.#servers.map((server) => ({
      name: server.config.name,
      tools: tools.filter((tool) => tool.server === server.config.name).length,
      protocol: server.connection?.client.getNegotiatedProtocolVersion(),
      problem: this.#absent.get(server),
    }));
  }

  /** The prompts that the servers offer to the user. `text` fills one in. */
  async prompts(): Promise<(Prompt & { server: string; text(values: Record<string, string>): Promise<string> })[]> {
    await this.list();
    const offering = this.#servers.filter((server) => server.connection?.client.getServerCapabilities()?.prompts);
    const lists = await Promise.all(offering.map(async (server) => {
      const { prompts } = await (await server.connected()).send((client) => client.listPrompts());
      return prompts.map((prompt) => ({
        ...prompt,
        server: server.config.name,
        text: async (values: Record<string, string>) => (await server.connected()).promptText(prompt.name, values),
      }));
    }));
    return lists.flat();
  }

  /** Ends every server, after giving each a chance to finish. */
  async close(): Promise<void> {
    await Promise.all((await this.#loading ?? []).map((server) => server.close()));
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }

  #load(): Promise<Server[]> {
    const notify = (notice: Notice) => this.#listeners.forEach((listener) => listener(notice));
    return this.#loading ??= import("./supervisor.ts").then(({ Server }) =>
      this.#servers = this.#configs.map((config) => new Server(config, this.#options, notify))
    );
  }

  async #listOf(server: Server): Promise<Listing | undefined> {
    if (this.#absent.has(server)) return undefined;
    try {
      return await server.list();
    } catch (error) {
      if (!server.config.optional) throw error;
      this.#absent.set(server, messageOf(error));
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
