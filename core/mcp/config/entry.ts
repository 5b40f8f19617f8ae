// One server's entry, in the words of any host's config, as the one shape that the rest of the code reads.
import { resolve } from "node:path";
import { pathToFileURL } from "node:url";
import { credentialsIn, credentialsInHeaders, type Secret } from "../../base/credentials.ts";
import { sha256 } from "../../base/hash.ts";
import { defined, fieldsOf, isObject, isString, type JsonObject, mapStrings } from "../../base/json.ts";
import { usageError } from "../../base/outcome.ts";
import { MASK, scrubber } from "../../base/secrets.ts";
import { suggest } from "../../base/text.ts";
import { readEnvFile, variable, type Variables } from "../../system/environment.ts";
import { withHome } from "../../system/files.ts";
import { isHttpUrl } from "../../system/network.ts";

export interface OAuthConfig {
  clientId?: string;
  clientSecret?: string;
  /** The HTTPS address of a client metadata document, for servers that take one as the client's id. */
  clientMetadataUrl?: string;
  scopes?: string | string[];
  callbackPort?: number;
}

/** An entry of `mcpServers`. It has a `command` or a `url`. */
export interface ServerEntry {
  command?: string;
  args?: string[];
  env?: Record<string, string | number | null>;
  envFile?: string;
  cwd?: string;
  url?: string;
  type?: string;
  headers?: Record<string, string>;
  /** A shell command that prints more headers as a JSON object. */
  headersHelper?: string;
  oauth?: OAuthConfig;
  disabled?: boolean;
  /** The run goes on, with a warning, when this server cannot start. */
  optional?: boolean;
  /** Milliseconds that a call may go with no answer and no progress. */
  timeout?: number;
  /** Milliseconds that a call may take in all. */
  maxTimeout?: number;
  startupTimeout?: number;
  /** Globs for the tools that are reads, whatever the server says. `true` is all of them, and `false` is none. */
  readOnly?: boolean | string[];
  protocol?: "auto" | "legacy" | "modern";
  /** Globs for the only tools to offer, and for tools to leave out. */
  includeTools?: string[];
  excludeTools?: string[];
  /** Folders to tell the server about. Some servers then work on these, in place of their own. */
  roots?: string[];
  /** Hidden from Claude, and set on each call whose tool has them. A value may hold {{variables}}. */
  fixedArguments?: JsonObject;
}

export interface ServerConfig extends Omit<ServerEntry, "env" | "envFile" | "disabled"> {
  name: string;
  /** Nobody chose the name: it was made from a file's or a host's. */
  isNameGuessed?: boolean;
  /** Null unsets a variable. */
  env: Record<string, string | null>;
  secrets: Secret[];
  warnings: string[];
}

const isScalar = (value: unknown): boolean => ["string", "number", "boolean"].includes(typeof value);
type Rule = [test: (value: unknown) => boolean, expected: string];
const TEXT: Rule = [isString, "text"];
const FLAG: Rule = [(value) => typeof value === "boolean", "true or false"];
const TIME: Rule = [(value) => typeof value === "number" && value > 0, "a number of milliseconds"];
const NAMES: Rule = [(value) => Array.isArray(value) && value.every(isString), 'a list, such as ["a", "b"]'];
const PAIRS: Rule = [
  (value) => isObject(value) && Object.values(value).every((v) => v === null || isScalar(v)),
  "an object of text values",
];

const FIELDS: Record<keyof ServerEntry, Rule> = {
  command: TEXT,
  args: [(value) => Array.isArray(value) && value.every(isScalar), 'a list, such as ["-y", "my-server"]'],
  env: PAIRS,
  envFile: TEXT,
  cwd: TEXT,
  url: [(value) => isString(value) && isHttpUrl(value), "a URL that starts with https:// or http://"],
  type: [(value) => /^(stdio|local|sse|remote|(streamable[-_]?)?http)$/i.test(String(value)), "stdio, http or sse"],
  headers: PAIRS,
  headersHelper: TEXT,
  oauth: [isObject, "an object"],
  disabled: FLAG,
  optional: FLAG,
  timeout: TIME,
  maxTimeout: TIME,
  startupTimeout: TIME,
  readOnly: [
    (value) => typeof value === "boolean" || Array.isArray(value) && value.every(isString),
    "true, false or a list of tool names",
  ],
  protocol: [(value) => ["auto", "legacy", "modern"].includes(value as string), "auto, legacy or modern"],
  includeTools: NAMES,
  excludeTools: NAMES,
  roots: NAMES,
  fixedArguments: [isObject, "an object"],
};

const ALIASES: Record<string, keyof ServerEntry> = {
  serverUrl: "url",
  httpUrl: "url",
  transportType: "type",
  transport: "type",
  auth: "oauth",
  environment: "env",
  disabledTools: "excludeTools",
  disabled_tools: "excludeTools",
  enabledTools: "includeTools",
  enabled_tools: "includeTools",
  tools: "includeTools",
};
/** Other hosts' settings that mean nothing here. Their approval lists are not ours to honour. */
const IGNORED = /^(enabled|autoApprove|alwaysAllow|description|name|version|gallery|dev|icon|alwaysLoad|[$_/].*)$/;

/** Splits on spaces outside quotes. No shell is involved, so nothing else is special. */
export function splitCommand(line: string): string[] {
  const words = line.match(/(?:[^\s"']+|"[^"]*"|'[^']*'|["'])+/g) ?? [];
  return words.map((word) => word.replace(/"([^"]*)"|'([^']*)'/g, "$1$2"));
}

export const isTurnedOff = (entry: unknown): boolean =>
  fieldsOf(entry).disabled === true || fieldsOf(entry).enabled === false;

/** `where` gives the place of a field, for messages: `servers.json:3`. Paths are relative to `folder`. */
export function readEntry(name: string, given: unknown, where: (field?: string) => string, folder = "."): ServerConfig {
  const about = (field: string | undefined, text: string) => `${where(field)}: server "${name}" ${text}`;
  const { fields, warnings } = checkFields(given, about);
  const { envFile, disabled: _, ...entry } = fields;
  const pathOf = (path: string) => resolve(folder, withHome(path));

  // Cursor takes a whole command line here. A path may have spaces of its own.
  const line = entry.command?.trim();
  const words = [...line && /^[\w.-]+ /.test(line) ? splitCommand(line) : [line ?? ""], ...entry.args ?? []];
  const [command, ...args] = words.map((word) =>
    String(word).replace(/^(--[\w-]+=)?(.*)/s, (_, flag = "", rest) => flag + withHome(rest))
  );

  const { CLIENT_ID, CLIENT_SECRET, ...oauth } = (entry.oauth ?? {}) as
    & OAuthConfig
    & Record<string, string | undefined>;
  const variables = Object.entries({
    ...passedOn(command, args),
    ...envFile && readEnvFile(pathOf(envFile)),
    ...entry.env,
  });
  const headers = Object.entries(entry.headers ?? {}).filter(([, value]) => value !== null);
  const config = {
    ...entry,
    name,
    command: command || undefined,
    args,
    cwd: pathOf(entry.cwd ?? "."),
    env: Object.fromEntries(variables.map(([key, value]) => [key, value === null ? null : withHome(String(value))])),
    headers: Object.fromEntries(headers.map(([key, value]) => [key, String(value)])),
    oauth: { clientId: CLIENT_ID, clientSecret: CLIENT_SECRET, ...oauth },
    roots: entry.roots?.map((root) => root.startsWith("file:") ? root : pathToFileURL(pathOf(root)).href),
    // Claude Code counts in milliseconds and Cline in seconds. Nobody wants a limit of under a second.
    timeout: entry.timeout && (entry.timeout < 1000 ? entry.timeout * 1000 : entry.timeout),
    warnings,
  };
  if (JSON.stringify(config).includes(MASK)) {
    throw usageError(about(undefined, `has ${MASK} in it. Put the real value back in its place.`));
  }
  const { env, url, headersHelper, fixedArguments } = config;
  const secrets = credentialsIn({ args, env, url, headersHelper, fixedArguments, oauth: config.oauth });
  return { ...config, secrets: [...secrets, ...credentialsInHeaders(config.headers)] };
}

function checkFields(
  given: unknown,
  about: (field: string | undefined, text: string) => string,
): { fields: ServerEntry; warnings: string[] } {
  if (!isObject(given)) throw usageError(about(undefined, 'must be an object with a "command" or a "url".'));
  const fields: JsonObject = {};
  const warnings: string[] = [];
  // Some hosts give the command and its arguments as one list.
  const split = Array.isArray(given.command) && { command: given.command[0], args: given.command.slice(1) };
  for (const [key, value] of Object.entries({ ...given, ...split })) {
    const field = Object.hasOwn(ALIASES, key) ? ALIASES[key] : key as keyof ServerEntry;
    if (value === undefined || value === null || IGNORED.test(key)) continue;
    if (key === "sandboxEnabled") {
      if (value) warnings.push(about(key, "asks for a sandbox. toolloop has none: IT RUNS WITH ALL YOUR RIGHTS."));
    } else if (!Object.hasOwn(FIELDS, field)) {
      const unknown = `has an unknown setting, "${key}"`;
      const hint = suggest(key, Object.keys(FIELDS));
      // A typo in one of these would take a guard away.
      if (/^Did .*"(fixedArguments|includeTools|excludeTools)"/.test(hint)) {
        throw usageError(about(key, `${unknown}. ${hint}`));
      }
      warnings.push(about(key, `${unknown}, which is ignored.`));
    } else if (!FIELDS[field][0](value)) throw usageError(about(key, `needs "${key}" to be ${FIELDS[field][1]}.`));
    else fields[field] = field === "excludeTools" ? [fields[field] ?? [], value].flat() : value; // it has several names
  }
  if (!fields.command === !fields.url) {
    throw usageError([about(undefined, 'needs either a "command" or a "url".'), ...warnings].join("\n"));
  }
  return { fields, warnings };
}

/** `docker run -e NAME` hands on the variable of that name, so the entry has asked for it. */
function passedOn(command: string, args: string[]): Variables {
  if (!/\b(docker|podman|nerdctl)(\.exe)?$/.test(command)) return {};
  const names = [...args.join("\n").matchAll(/^(?:-e\n?|--env[\n=])(\w+)$/gm)].map(([, name]) => name);
  return defined(Object.fromEntries(names.map((name) => [name, variable(name)])));
}

/** The config with each key to Claude blanked wherever it stands, because no server gets one. */
export function withoutKeys(config: ServerConfig, keys: string[]): ServerConfig {
  // A gateway that needs no key is often given a plain word for one.
  const isReal = (key: string) => credentialsIn(key, "token").some(({ ordinary }) => !ordinary);
  const held = keys.filter((key) => JSON.stringify(config).includes(key) && isReal(key));
  if (!held.length) return config;
  const blanked = mapStrings(config, (text) => held.reduce((rest, key) => rest.replaceAll(key, ""), text));
  const warning =
    `The config of server "${config.name}" holds the API key, which no server gets. Give it a key of its own.`;
  return { ...blanked, secrets: config.secrets, warnings: [...config.warnings, warning] };
}

/** Tells one server from another of the same name, as staging from production. A rotated secret makes no difference. */
export function originOf(
  { command, args = [], cwd, env, url, headers, headersHelper, fixedArguments, secrets }: ServerConfig,
): string {
  const sorted = (pairs: object = {}) => Object.entries(pairs).map(([name, value]) => `${name}=${value}`).sort();
  const parts = [
    command && [command, ...args].join(" "),
    command && cwd,
    sorted(env),
    url,
    sorted(headers),
    headersHelper,
    fixedArguments,
  ];
  return sha256(JSON.stringify(scrubber(secrets)(parts))).slice(0, 16);
}
