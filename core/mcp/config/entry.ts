// One server's entry, in the words of any host's config, as the one shape that the rest of the code reads.
import { resolve } from "node:path";
import { isObject, isString, type JsonObject } from "../../base/json.ts";
import { usageError } from "../../base/outcome.ts";
import { isSecretName, SHORTEST_SECRET } from "../../base/secrets.ts";
import { isHttpUrl, readEnvFile } from "../../system/environment.ts";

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
}

export interface ServerConfig extends Omit<ServerEntry, "env" | "envFile" | "disabled"> {
  name: string;
  /** Null unsets a variable. */
  env: Record<string, string | null>;
  secrets: string[];
  warnings: string[];
}

const isScalar = (value: unknown): boolean => ["string", "number", "boolean"].includes(typeof value);
type Rule = [test: (value: unknown) => boolean, expected: string];
const TEXT: Rule = [isString, "text"];
const FLAG: Rule = [(value) => typeof value === "boolean", "true or false"];
const TIME: Rule = [(value) => typeof value === "number" && value > 0, "a number of milliseconds"];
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
};

const ALIASES: Record<string, keyof ServerEntry> = {
  serverUrl: "url",
  httpUrl: "url",
  transportType: "type",
  transport: "type",
  auth: "oauth",
};
/** Other hosts' settings that mean nothing here. Their approval lists are not ours to honour. */
const IGNORED = /^(autoApprove|alwaysAllow|description|name|version|gallery|dev|icon|alwaysLoad|[$_/].*)$/;

/** Splits on spaces outside quotes. No shell is involved, so nothing else is special. */
export function splitCommand(line: string): string[] {
  const words = line.match(/(?:[^\s"']+|"[^"]*"|'[^']*'|["'])+/g) ?? [];
  return words.map((word) => word.replace(/"([^"]*)"|'([^']*)'/g, "$1$2"));
}

/** `where` gives the place of a field, for messages: `servers.json:3`. */
export function readEntry(name: string, given: unknown, where: (field?: string) => string): ServerConfig {
  const about = (field: string | undefined, text: string) => `${where(field)}: server "${name}" ${text}`;
  if (!isObject(given)) throw usageError(about(undefined, 'must be an object with a "command" or a "url".'));
  const fields: JsonObject = {}, warnings: string[] = [];
  for (const [key, value] of Object.entries(given)) {
    const field = Object.hasOwn(ALIASES, key) ? ALIASES[key] : key as keyof ServerEntry;
    if (value === undefined || value === null || IGNORED.test(key)) continue;
    if (key === "sandboxEnabled") {
      if (value) warnings.push(about(key, "asks for a sandbox. toolloop has none: IT RUNS WITH ALL YOUR RIGHTS."));
    } else if (!Object.hasOwn(FIELDS, field)) {
      warnings.push(about(key, `has an unknown setting, "${key}", which is ignored.`));
    } else if (FIELDS[field][0](value)) fields[field] = value;
    else throw usageError(about(key, `needs "${key}" to be ${FIELDS[field][1]}.`));
  }
  const { envFile, disabled: _, ...entry } = fields as ServerEntry;
  if (!entry.command === !entry.url) {
    throw usageError([about(undefined, 'needs either a "command" or a "url".'), ...warnings].join("\n"));
  }
  // Cursor takes a whole command line here. A path may have spaces of its own.
  const line = entry.command?.trim(),
    [command, ...words] = line && /^[\w.-]+ /.test(line) ? splitCommand(line) : [line];

  const { CLIENT_ID, CLIENT_SECRET, ...oauth } = (entry.oauth ?? {}) as
    & OAuthConfig
    & Record<string, string | undefined>;
  const variables = Object.entries({ ...envFile && readEnvFile(envFile), ...entry.env });
  const headers = Object.entries(entry.headers ?? {}).filter(([, value]) => value !== null);
  const config = {
    ...entry,
    name,
    command,
    args: [...words, ...entry.args ?? []].map(String),
    cwd: entry.command && resolve(entry.cwd ?? "."),
    env: Object.fromEntries(variables.map(([key, value]) => [key, value === null ? null : String(value)])),
    headers: Object.fromEntries(headers.map(([key, value]) => [key, String(value)])),
    oauth: { clientId: CLIENT_ID, clientSecret: CLIENT_SECRET, ...oauth },
    // Claude Code counts in milliseconds and Cline in seconds. Nobody wants a limit of under a second.
    timeout: entry.timeout && (entry.timeout < 1000 ? entry.timeout * 1000 : entry.timeout),
    warnings,
  };
  return { ...config, secrets: secretsIn(config) };
}

/** Ways that a named value is written inside other text: NAME=value or a header, and a URL's query. */
const INLINE_PAIRS = [/([\w-]+)(?:=([^&;\s]+)|: ?(.+))/g, /[?&;]([\w-]+)=([^&;\s]+)/g];

function secretsIn({ env, headers, oauth, args = [], url }: Omit<ServerConfig, "secrets">): string[] {
  type Named = [name: string, value: unknown];
  const texts = [...args, ...Object.values(env), url].filter(isString);
  const inline = texts.flatMap((text) => INLINE_PAIRS.flatMap((pattern) => [...text.matchAll(pattern)]));
  const named: Named[] = [
    ...Object.entries({ ...env, ...headers, ...oauth }),
    ...args.map((arg, at): Named => [/^--?[\w-]+$/.test(arg) ? arg : "", args[at + 1]]),
    ...inline.map(([, name, value, header]): Named => [name, value ?? header]),
    ...texts.map((text): Named => ["password", /:\/\/[^/:@]*:([^/]+)@/.exec(text)?.[1]]),
  ];
  return named.filter(([name]) => isSecretName(name)).map(([, value]) => value).filter(isString).flatMap(withoutScheme);
}

/** A header's value, and the token in it alone. */
export const withoutScheme = (value: string): string[] => [value, value.replace(/^(Bearer|Basic|Token) +/i, "")];

/** The config with the API key blanked wherever it stands, because no server gets it. */
export function withoutApiKey(config: ServerConfig, apiKey: string | undefined): ServerConfig {
  const json = JSON.stringify(config);
  if (!apiKey || apiKey.length < SHORTEST_SECRET || !json.includes(apiKey)) return config;
  const warning =
    `The config of server "${config.name}" holds the API key, which no server gets. Give it a key of its own.`;
  return { ...JSON.parse(json.replaceAll(apiKey, "")), warnings: [...config.warnings, warning] };
}
