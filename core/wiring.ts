// The only place where a definition meets its model, its tools and its store, and conversations are put together.
import process from "node:process";
import { credentialsIn } from "./base/credentials.ts";
import { idFrom } from "./base/hash.ts";
import { defined, isString, type JsonObject } from "./base/json.ts";
import { type ToolloopError, usageError } from "./base/outcome.ts";
import { isStandard, jsonSchemaOf, type Schema } from "./base/standard_schema.ts";
import { variablesIn } from "./base/template.ts";
import { Claude } from "./claude/claude.ts";
import type { Prices } from "./claude/models.ts";
import { roadSecrets } from "./claude/providers.ts";
import { checkSettings, combine, DEFAULTS, withFilesRead, within } from "./definition.ts";
import type { Entry, Header, Settings } from "./loop/events.ts";
import { type Ports, systemClock } from "./loop/ports.ts";
import type { View } from "./loop/recorder.ts";
import { enabledIn, type NamedConfigs, readConfig } from "./mcp/config/sources.ts";
import { McpServers } from "./mcp/servers.ts";
import type { Opening } from "./opening.ts";
import type { AgentOptions, OpenOptions, WaitNotice } from "./options.ts";
import { variablesOfRules } from "./rules/rule.ts";
import { FileStore } from "./store/files/store.ts";
import { PostgresStore } from "./store/postgres/store.ts";
import type { Lease, Store } from "./store/store.ts";
import { functionSource } from "./tools/functions.ts";
import { Toolbox } from "./tools/toolbox.ts";
import { logFiles, serverLog } from "./views/logs/files.ts";
import { spansFor } from "./views/spans.ts";

/** What batches, servers, evals and the cluster change about a conversation. */
export interface Variation extends Partial<Omit<Opening, "header" | "ports" | "views" | "release">> {
  header?: Partial<Header>;
  ports?: Partial<Ports>;
  view?: View;
}

function serversOf({ mcpServers = {}, ...options }: AgentOptions): McpServers {
  if (mcpServers instanceof McpServers) return mcpServers;
  if (!isString(mcpServers) && !Array.isArray(mcpServers)) return new McpServers(mcpServers, options);
  const named = [mcpServers].flat().flatMap((item): NamedConfigs =>
    isString(item) ? readConfig(item) : [[item.name, item]]
  );
  return new McpServers(enabledIn(named), options);
}

export function storeOf({ store, logDir }: Pick<AgentOptions, "store" | "logDir">): Store | undefined {
  if (store) return isString(store) ? new PostgresStore(store) : store;
  return logDir === undefined ? undefined : new FileStore(logDir);
}

const emitWarnings = (entry: Entry): void =>
  void (entry.type === "warning" && process.emitWarning(entry.text, "toolloop"));

export class Wiring {
  readonly options: AgentOptions;
  readonly servers: McpServers;
  readonly tools: Toolbox;
  readonly store?: Store;
  #claude?: Claude;
  #isWarm = false;

  constructor(given: AgentOptions) {
    const { store, onWait, ...settings } = given;
    checkSettings({ ...settings, ...isString(store) && { store }, ...isString(onWait) && { onWait } });
    const options = this.options = withFilesRead(given);
    const { tools: functions = [], logDir, exclusive, file } = options;
    // What a shared server writes belongs to no one conversation, so it gets a log of its own.
    const ownLog = exclusive || logDir === undefined ? undefined : serverLog(logDir);
    this.servers = serversOf({ ...options, onOutput: options.onOutput ?? ownLog });
    const secrets = [
      ...roadSecrets(options),
      ...credentialsIn({ store: isString(store) && store, onWait }),
      ...file?.secrets ?? [],
    ];
    this.tools = new Toolbox(functions.length ? [functionSource(functions), this.servers] : [this.servers], secrets);
    this.store = storeOf(options);
  }

  /** Made on first use, because listing and calling tools needs no key. */
  get claude(): Claude {
    return this.#claude ??= new Claude({ ...this.options, prices: this.options.prices as Prices }, this.tools.scrub);
  }

  /** The conversation that a key stands for. Keys belong to an agent's name. */
  idOfKey(key: string): string {
    if (!isString(key) || !key.trim()) throw usageError("The key is empty. Give each job a name, such as ticket-123.");
    return idFrom(JSON.stringify([this.options.name ?? "", key]));
  }

  /** For `new Chat`: the one conversation of an agent of its own, opened at once. */
  static openAlone(options: AgentOptions & OpenOptions): Opening {
    if (options.store) throw usageError("A store opens asynchronously. Use: await new Agent(options).chat()");
    const wiring = new Wiring({ exclusive: true, ...options });
    const store = wiring.store as FileStore | undefined;
    const model = wiring.claude;
    const id = wiring.#idOf(options) ?? store!.find(options.resume!);
    if (options.key !== undefined && store!.wasPruned(id)) throw prunedKey(options.key);
    const { key, vars, messages, allow, approve, rules } = options;
    const opening = wiring.#assemble(id, { key, vars, messages }, store?.open(id), { ports: { model } });
    return {
      ...opening,
      trusting: !allow && !approve && !rules,
      release: () => Promise.all([opening.release!(), wiring.close()]),
    };
  }

  /** Takes the conversation's lease. The opening's `release` frees it. */
  async open(request: OpenOptions, variation: Variation = {}): Promise<Opening> {
    const ports = { model: variation.ports?.model ?? this.claude, ...variation.ports };
    const id = variation.header?.id ?? this.#idOf(request) ?? await this.store!.find(request.resume!);
    const lease = "journal" in ports ? undefined : await this.store?.open(id);
    if (request.key !== undefined && lease && await this.store!.wasPruned(id)) {
      await lease.close();
      throw prunedKey(request.key);
    }
    return this.#assemble(id, request, lease, { ...variation, ports });
  }

  /** Undefined when the store must be asked. */
  #idOf({ key, resume }: OpenOptions): string | undefined {
    if (key === undefined && resume === undefined) return crypto.randomUUID();
    if (key !== undefined && resume !== undefined) {
      throw usageError("Give a key or a conversation to resume, not both.");
    }
    if (!this.store) {
      throw usageError(
        `${
          key === undefined ? "Resuming" : "A key"
        } needs the record, and this run keeps none. Turn logging on, with the logDir setting.`,
      );
    }
    return key === undefined ? undefined : this.idOfKey(key);
  }

  #assemble(id: string, request: OpenOptions, lease: Lease | undefined, variation: Variation): Opening {
    const { options, tools, store } = this;
    const { header: particulars, ports, view, ...overrides } = variation;
    const { onEvent = emitWarnings, approve, onText, onDiscard, onProgress } = combine<AgentOptions>(options, request);
    const header = {
      id,
      agent: options.name,
      ...tools.scrub({ key: request.key, vars: request.vars }),
      ...particulars,
    };
    const spans = header.home === "cluster" ? undefined : spansFor(id, options.name, this.#claude?.road.system);
    const views = [lease && this.textLogs(id, onEvent), spans?.view, view, (entry: Entry) => onEvent(entry)];
    for (const text of options.file?.warnings.splice(0) ?? []) onEvent({ type: "warning", at: Date.now(), text });
    return {
      header,
      ports: { tools, journal: lease, counts: store, clock: systemClock, ...ports } as Ports,
      past: lease?.past ?? [],
      views: views.filter((one) => one !== undefined),
      definition: combine<AgentOptions>(options, within(request, "conversation")),
      // Nobody is asked about a trial or a replay, or told of one.
      hooks: header.home ? {} : { approve, onText, onDiscard, onProgress },
      onWait: header.home ? undefined : (notice) => this.tellOfWait(notice),
      decider: { how: "hook" },
      defaultModel: process.env.ANTHROPIC_MODEL,
      fixedArguments: this.fixedArguments,
      messages: request.messages,
      checkSettings: (settings) => this.#checkServerTools(settings),
      onColdStart: () => this.warm(),
      ...defined(overrides),
      release: () => Promise.all([lease?.close(), spans?.flush()]),
    };
  }

  /** The model of a new conversation, as it was named. */
  get model(): string {
    return this.options.model || process.env.ANTHROPIC_MODEL || DEFAULTS.model;
  }

  get outputSchema(): JsonObject | undefined {
    const given = this.options.output as Schema | JsonObject | undefined;
    return given && isStandard(given) ? jsonSchemaOf(given) : given;
  }

  get fixedArguments(): unknown {
    return this.servers.configs.map(({ fixedArguments }) => fixedArguments);
  }

  /** The variables that the agent's jobs read, through these templates, its fixed arguments or its rules. */
  variablesOf(...templates: unknown[]): { name: string; optional: boolean }[] {
    const filled = variablesIn([templates, this.fixedArguments]).map((name) => ({ name, optional: false }));
    return [
      ...filled,
      ...variablesOfRules(this.options.rules ?? []).filter(({ name }) => !filled.some((known) => known.name === name)),
    ];
  }

  async tellOfWait(notice: WaitNotice): Promise<void> {
    const { onWait, file } = this.options;
    if (isString(onWait)) await (await import("./system/notify.ts")).notify(onWait, notice, file?.folder);
    else await onWait?.(notice);
  }

  /** The text logs of a conversation that is being recorded. */
  textLogs(id: string, onEvent: (entry: Entry) => void): View | undefined {
    const { logDir } = this.options;
    const warn = (text: string) => onEvent({ type: "warning", at: Date.now(), text });
    return logDir === undefined ? undefined : logFiles(logDir, id, warn);
  }

  /** Opens the connection to the API while the servers start, unless a request on remembered tools has done that. */
  warm(): void {
    if (this.#isWarm || !this.servers.isCold || this.servers.remembered()) return;
    this.#isWarm = true;
    this.#claude?.wire.warm();
  }

  #checkServerTools({ serverTools = [] }: Settings): void {
    const road = this.#claude?.road;
    const lacking = serverTools.find((tool) => isString(tool) && road && !road.serverTools.includes(tool));
    if (lacking) {
      throw usageError(
        `${road!.name} does not have the server tool ${lacking}. Leave it out, or use another provider.`,
      );
    }
  }

  /** Ends the servers and the store, unless they were handed in for others to share. */
  async close(): Promise<void> {
    const { mcpServers, store } = this.options;
    await Promise.all([
      this.servers === mcpServers || this.servers.close(),
      this.store === store || this.store?.close(),
    ]);
  }
}

const prunedKey = (key: string): ToolloopError =>
  usageError(
    `The job with the key "${key}" has run, and its record has been pruned. It is not run again: use a new key.`,
  );
