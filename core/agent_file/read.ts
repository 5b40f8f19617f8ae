// An agent file: Markdown whose front matter is the definition, and whose body is the system prompt.
import { existsSync } from "node:fs";
import { basename, dirname, resolve } from "node:path";
import { fieldsOf, isObject, type JsonObject } from "../base/json.ts";
import { type Kind, recordOf } from "../base/kinds.ts";
import { messageOf, usageError } from "../base/outcome.ts";
import { variablesIn } from "../base/template.ts";
import { type Definition, SETTINGS, withFilesRead } from "../definition.ts";
import { checkRequest } from "../loop/request.ts";
import type { ServerConfig } from "../mcp/config/entry.ts";
import { enabledIn, type NamedConfigs, readConfig, readEntries } from "../mcp/config/sources.ts";
import { expand, type Scope } from "../mcp/config/variables.ts";
import type { AgentOptions } from "../options.ts";
import { compileRules } from "../rules/gate.ts";
import { readText, withHome } from "../system/files.ts";
import { translate, withDescriptionQuoted } from "./claude_code.ts";
import { type Located, parseYaml } from "./yaml.ts";

export interface AgentFile extends AgentOptions {
  mcpServers: ServerConfig[];
  /** Beside the file, so that cron and a person in another folder share keys and limits. */
  defaultLogDir: string;
}

/** All that a file may say. Editors can check one against its `schema`. */
export const FRONT_MATTER: Kind<Definition> = recordOf(SETTINGS);

function split(text: string, file: string): { frontMatter: string; firstLine: number; body: string } {
  const [, blank, frontMatter, body] = /^(\s*)---[ \t]*\n((?:[^]*?\n)??)---[ \t]*(?:\n|$)([^]*)/.exec(text) ?? [];
  if (frontMatter !== undefined) return { frontMatter, firstLine: blank.split("\n").length + 1, body };
  const problem = /^\s*---/.test(text)
    ? 'the front matter never ends. Close it with a line of "---"'
    : 'an agent file starts with a line of "---", then its keys, and "---" again';
  throw usageError(`${file}:1: ${problem}.`);
}

/** A value that is all one ${…} is read as a number where it looks like one, as it would be if it were typed there. */
function expandAll(
  value: unknown,
  path: (string | number)[],
  scope: Omit<Scope, "missing">,
  located: Located,
): unknown {
  if (Array.isArray(value)) return value.map((item, at) => expandAll(item, [...path, at], scope, located));
  if (isObject(value)) {
    return Object.fromEntries(
      Object.entries(value).map(([key, item]) => [key, expandAll(item, [...path, key], scope, located)]),
    );
  }
  const missing = (name: string) =>
    usageError(`${located.placeOf(...path)}: this needs ${name}. Set it in the environment or in .env.`);
  const expanded = expand(value, { ...scope, missing });
  const takesNumber = /^max|Ms$/.test(String(path.at(-1)));
  return takesNumber && expanded !== value && /^[\d.]+$/.test(String(expanded)) ? Number(expanded) : expanded;
}

function serversIn(
  given: unknown,
  scope: Omit<Scope, "missing">,
  located: Located,
  warnings: string[],
): ServerConfig[] {
  const folder = dirname(resolve(scope.file));
  return enabledIn(
    [given ?? []].flat().flatMap((item, at): NamedConfigs => {
      const path = Array.isArray(given) ? ["mcpServers", at] : ["mcpServers"];
      if (isObject(item)) {
        return readEntries(item, {
          file: scope.file,
          folder,
          place: (...steps) => located.placeOf(...path, ...steps),
        });
      }
      const config = resolve(folder, withHome(String(expandAll(item, path, scope, located))));
      // Claude Code can name a server that its own config has.
      if (Array.isArray(given) && /^[\w-]+$/.test(String(item)) && !existsSync(config)) {
        warnings.push(`${located.placeOf(...path)}: "${item}" is not a file. Name the config that has this server.`);
        return [];
      }
      if (!existsSync(config)) {
        throw usageError(
          `${located.placeOf(...path)}: there is no file ${config}. Paths start from the agent file's folder.`,
        );
      }
      return readConfig(config, dirname(config));
    }),
  );
}

/** What only reads the record can leave out the servers, and so needs none of their variables. */
export async function readAgentFile(file: string, { withServers = true } = {}): Promise<AgentFile> {
  const { frontMatter, firstLine, body } = split(readText(file).replace(/\r\n?/g, "\n"), file);
  const located = parseYaml(withDescriptionQuoted(frontMatter), file, firstLine);
  if (!isObject(located.value ?? {})) {
    throw located.refuse({ path: [], text: 'must be keys and values, such as "name: refunds"' });
  }
  const written = Object.entries(fieldsOf(located.value)).filter(([key, value]) =>
    value !== null || !["tools", "disallowedTools", "rules"].includes(key)
  );
  const { fields: { mcpServers, ...fields }, rules: implied, warnings } = translate(
    Object.fromEntries(written),
    located,
  );

  const scope = { file, secrets: [] };
  const expanded = expandAll(fields, [], scope, located);
  const problem = FRONT_MATTER.problemWith({ ...expanded as object, mcpServers });
  if (problem) throw located.refuse(problem);
  const definition = expanded as Definition;
  if (definition.system !== undefined && body.trim()) {
    throw located.refuse({ path: ["system"], text: "cannot go with a body, which is the system prompt" });
  }

  const [unfilled] = variablesIn(body);
  if (unfilled) {
    warnings.push(
      `${file}: {{${unfilled}}} in the body stays as it is, because variables never reach the system prompt. Put it in "prompt".`,
    );
  }

  const rules = [
    ...(definition.rules ?? []).map((rule, at) => ({ ...rule, source: located.placeOf("rules", at) })),
    ...implied,
  ];
  await compileRules(rules);
  const folder = dirname(resolve(file));
  return {
    name: basename(file).replace(/\.\w+$/, "").replace(/[^\w.-]/g, "_").slice(0, 64),
    system: body.trim() || undefined,
    ...withPlaces(definition, folder, located),
    rules,
    mcpServers: withServers ? serversIn(mcpServers, scope, located, warnings) : [],
    defaultLogDir: resolve(folder, "logs"),
    file: { folder, warnings, secrets: scope.secrets },
  };
}

/** With the files that it names read, and a failure put down to its line. */
function withPlaces(definition: Definition, folder: string, { placeOf }: Located): Definition {
  return Object.fromEntries(
    Object.entries(definition).map(([key, value]) => {
      try {
        if (key === "request") checkRequest(withFilesRead({ request: value }, folder).request as JsonObject);
        return Object.entries(withFilesRead({ [key]: value }, folder))[0];
      } catch (error) {
        throw usageError(`${placeOf(key)}: ${messageOf(error)}`);
      }
    }),
  );
}
