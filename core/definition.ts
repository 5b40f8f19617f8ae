// What an agent is. The agent file's keys, the library's options, the flags, what a conversation keeps and what a job on
// a cluster may set all come from this one table.
import { resolve } from "node:path";
import { defined, fieldsOf, isString, type JsonObject } from "./base/json.ts";
import {
  AMOUNT,
  describeProblem,
  type Kind,
  kind,
  listOf,
  MILLISECONDS,
  objectOrFile,
  oneOf,
  PATH,
  TEXT,
  type ValuesOf,
  wholeNumber,
} from "./base/kinds.ts";
import { usageError } from "./base/outcome.ts";
import type { Schema } from "./base/standard_schema.ts";
import type { Prices } from "./claude/models.ts";
import { SERVER_TOOLS } from "./loop/request.ts";
import type { ServerEntry } from "./mcp/config/entry.ts";
import { RULE } from "./rules/rule.ts";
import { readObject, withHome } from "./system/files.ts";

export const DEFAULTS = { model: "sonnet", maxSteps: 20, maxResultChars: 100_000, maxRetries: 5 } as const;

export const PROVIDERS = ["anthropic", "bedrock", "bedrock-mantle", "vertex", "foundry"] as const;

/** How long a setting holds: in a conversation's record, for one run of it, or for all that one agent does. */
type Scope = "conversation" | "run" | "agent";

/** The commands that deal with a topic have a flag for each of its settings. One with no topic has no flag. */
export type Topic = "model" | "api" | "limits" | "output" | "permissions" | "servers" | "record";

export interface Setting<T, S extends Scope = Scope, About extends Topic | undefined = Topic | undefined>
  extends Kind<T> {
  scope: S;
  topic: About;
  about: string;
}

function setting<T, S extends Scope, About extends Topic | undefined>(
  scope: S,
  topic: About,
  value: Kind<T>,
  about: string,
): Setting<T, S, About> {
  return { ...value, scope, topic, about, schema: { description: about, ...value.schema } };
}

const NAME = kind<string>(
  "text",
  { type: "string", pattern: "^[\\w.-]{1,64}$" },
  "1 to 64 letters, digits, _ . or -",
  (value) => isString(value) && /^[\w.-]{1,64}$/.test(value),
);
const SERVER_TOOL = kind<string | JsonObject>(
  "object",
  { type: ["string", "object"] },
  'web_search, web_fetch, code_execution, or a whole definition with a "type"',
  (value) => isString(value) ? Object.hasOwn(SERVER_TOOLS, value) : isString(fieldsOf(value).type),
);
const SERVERS = kind<string | string[] | Record<string, ServerEntry>>(
  "object",
  { type: ["string", "array", "object"] },
  "the name of a config file, a list of those, or entries as in a config",
  (value) => isString(value) || typeof value === "object" && value !== null,
);

export const SETTINGS = {
  name: setting("agent", undefined, NAME, "what keys, daily limits and the inbox know it by"),
  description: setting("agent", undefined, TEXT, "what it does, for those who call it as a tool"),
  prompt: setting("agent", undefined, TEXT, "the prompt, with a {{name}} for each variable"),
  mcpServers: setting("agent", undefined, SERVERS, "config files, or entries as in a config"),
  rules: setting("conversation", undefined, listOf(RULE), "what runs, what waits and what never runs"),
  onWait: setting("agent", undefined, TEXT, "a command or a URL that is told when calls wait"),
  stallMs: setting("agent", undefined, MILLISECONDS, "how long a silent reply is waited for (default: 120000)"),

  model: setting(
    "conversation",
    "model",
    TEXT,
    "sonnet, opus, haiku, fable or an id (default: ANTHROPIC_MODEL, or sonnet)",
  ),
  system: setting("conversation", "model", TEXT, "the system prompt"),
  maxTokens: setting(
    "conversation",
    "model",
    wholeNumber(1),
    "the most tokens in one reply (default: 32000, raised as needed)",
  ),
  effort: setting("conversation", "model", oneOf("low", "medium", "high", "xhigh", "max"), "how hard Claude works"),
  fallbackModel: setting("conversation", "model", TEXT, "used when the model stays overloaded, or is missing"),
  serverTools: setting(
    "conversation",
    "model",
    listOf(SERVER_TOOL),
    "web_search, web_fetch, code_execution or a definition",
  ),
  toolSearch: setting(
    "conversation",
    "model",
    oneOf("auto", "on", "off"),
    "whether Claude searches for its tools (default: auto)",
  ),
  request: setting("conversation", "model", objectOrFile(), "more Messages parameters, such as metadata"),

  provider: setting("agent", "api", oneOf(...PROVIDERS), "who serves Claude (default: anthropic)"),
  prices: setting("agent", "api", objectOrFile<Prices>(), "adds or replaces prices, by model"),
  maxRetries: setting(
    "agent",
    "api",
    wholeNumber(0),
    "retries of a request that failed for a passing reason (default: 5)",
  ),

  maxSteps: setting("run", "limits", wholeNumber(0), "rounds of tool calls (default: 20)"),
  maxBudgetUsd: setting("run", "limits", AMOUNT, "the most dollars to spend"),
  timeoutMs: setting("run", "limits", MILLISECONDS, "stop after this long"),
  maxResultChars: setting("conversation", "limits", wholeNumber(1), "cut longer results into pages (default: 100000)"),
  output: setting(
    "run",
    "output",
    objectOrFile<Schema | JsonObject>(),
    "the answer must be JSON that meets this schema",
  ),

  allow: setting("agent", "permissions", listOf(TEXT), "run these writes without asking"),
  deny: setting("conversation", "permissions", listOf(TEXT), "do not offer these tools"),
  toolTimeoutMs: setting(
    "agent",
    "servers",
    MILLISECONDS,
    "give up on a call after this long with no progress (default: 120 s)",
  ),

  logDir: setting("agent", "record", PATH, "the folder of the record"),
  store: setting("agent", "record", TEXT, "keep the record in PostgreSQL, at this postgres:// address"),
};

type Table = typeof SETTINGS;
export type SettingName = keyof Table;
export type Definition = ValuesOf<Table>;

export type NamesWith<Trait> = { [Name in SettingName]: Table[Name] extends Trait ? Name : never }[SettingName];

export const SETTING_NAMES = Object.keys(SETTINGS) as SettingName[];

/** The settings of these scopes that have a value. */
export function within<S extends Scope>(given: object, ...scopes: S[]): Pick<Definition, NamesWith<{ scope: S }>> {
  const names = SETTING_NAMES.filter((name) => scopes.includes(SETTINGS[name].scope as S));
  return defined(Object.fromEntries(names.map((name) => [name, (given as Definition)[name]]))) as never;
}

/** Throws for the first setting that has a wrong value. Other keys are left to the caller. */
export function checkSettings(given: object): void {
  for (const name of SETTING_NAMES) {
    const value = (given as Definition)[name];
    const problem = value === undefined ? undefined : SETTINGS[name].problemWith(value);
    if (!problem) continue;
    throw usageError(
      problem.path.length
        ? `In the ${name} setting: ${describeProblem(problem)}`
        : `The ${name} setting ${problem.text}.`,
    );
  }
}

/** With each file that stands for an object read, and each path made whole. */
export function withFilesRead<Given extends object>(given: Given, folder?: string): Given {
  const read: JsonObject = {};
  for (const name of SETTING_NAMES) {
    const value = (given as Definition)[name];
    if (!isString(value) || name === "mcpServers") continue;
    const path = folder === undefined || /^\s*[{["]/.test(value) ? value : resolve(folder, withHome(value));
    if (SETTINGS[name].form === "path") read[name] = path;
    if (SETTINGS[name].form === "object") read[name] = readObject(path, `the ${name} setting`);
  }
  return { ...given, ...read };
}

/** `over` replaces what `base` says, except that rules add up. */
export function combine<Options extends Pick<Definition, "rules" | "allow" | "deny">>(
  base: Options,
  over: Options,
): Options {
  const both = <T>(a?: T[], b?: T[]) => a && b ? [...a, ...b] : a ?? b;
  const lists = {
    rules: both(base.rules, over.rules),
    allow: both(base.allow, over.allow),
    deny: both(base.deny, over.deny),
  };
  return { ...base, ...defined(over), ...defined(lists) };
}
