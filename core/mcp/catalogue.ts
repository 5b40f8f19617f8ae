// Servers' lists as the tools that Claude is offered, each with the way back to its server.
import { defined, fieldsOf, isObject, isString, type JsonObject, sameJson } from "../base/json.ts";
import { type Scrub, scrubber, type Secrets } from "../base/secrets.ts";
import { variablesIn } from "../base/template.ts";
import { clip, suggest } from "../base/text.ts";
import type { OfferedTool, Toolset } from "../loop/toolset.ts";
import { globTest } from "../rules/globs.ts";
import { originOf, type ServerConfig } from "./config/entry.ts";
import { convertInput } from "./repair/input.ts";
import { fullName, legalNames } from "./repair/names.ts";
import { Unrepairable } from "./repair/schema.ts";
import { resourceTools } from "./resources.ts";
import type { Operation, ToolList } from "./supervisor.ts";

const MAX_INSTRUCTIONS = 4000;

/** A tool in MCP's own form, and how to call it. */
export interface Candidate {
  tool: JsonObject & { name: string };
  operation(input: JsonObject): Operation;
}

/** A tool that is fit for Claude, but for a name, which depends on the other servers' tools. */
interface Usable extends Candidate, Pick<OfferedTool, "readOnly" | "fixed"> {
  described: Omit<OfferedTool["definition"], "name">;
  repairs: string[];
}

/** What one server offers. */
export interface Shelf {
  config: ServerConfig;
  /** By `mcp__SERVER__TOOL`, before any repair. */
  tools: Map<string, Usable>;
  instructions: string;
  /** One for each tool that was left out. */
  warnings: string[];
}

const isText = (value: unknown): value is string => typeof value === "string" && value.trim() !== "";

function candidatesOf({ tools, hasResources }: ToolList, leaveOut: (tool: string, why: string) => void): Candidate[] {
  const byName = new Map<string, Candidate>();
  for (const tool of tools) {
    if (!isObject(tool) || typeof tool.name !== "string" || !tool.name) {
      leaveOut(clip(JSON.stringify(tool), 60), "it has no name");
    } else if (fieldsOf(tool.execution).taskSupport === "required") {
      leaveOut(tool.name, "execution.taskSupport needs the tasks of 2025-11-25");
    } else if (!byName.has(tool.name)) {
      const { name } = tool;
      byName.set(name, {
        tool: { ...tool, name },
        operation: (input) => (connection, options) => connection.callTool(name, input, options),
      });
    }
  }
  // Some servers list their tools in another order each time, which would spoil the prompt cache.
  const own = [...byName.keys()].sort().map((name) => byName.get(name)!);
  return [...own, ...hasResources ? resourceTools.filter(({ tool }) => !byName.has(tool.name)) : []];
}

/**
 * Names, keys and allowed values are what a call is made of, so masking never touches them. A server can still print
 * its own token in a description, and that must not reach the record.
 */
function withoutTokens<T>(definition: T, scrub: Scrub): T {
  const isProse = (key: string) => ["description", "title", "default"].includes(key);
  const json = JSON.stringify(definition);
  if (scrub(json) === json && !json.includes("\\ud")) return definition;
  return JSON.parse(
    json,
    (key, value) => !isString(value) ? value : isProse(key) ? scrub(value) : value.toWellFormed(),
  );
}

function usable({ tool, operation }: Candidate, config: ServerConfig, scrub: Scrub): Usable {
  const { schema, repairs, restore } = convertInput(tool.inputSchema);
  const properties = { ...fieldsOf(schema.properties) };
  const fixed: OfferedTool["fixed"] = {};
  /** Set here, out of sight of the loop and so of the record. */
  const secret: JsonObject = {};
  for (const key of Object.keys(properties)) {
    const [original] = Object.keys(restore({ [key]: true }));
    if (!Object.hasOwn(config.fixedArguments ?? {}, original)) continue;
    const value = config.fixedArguments![original];
    if (sameJson(scrubber(config.secrets)({ [key]: value })[key], value) || variablesIn(value).length) {
      fixed[key] = { value, schema: properties[key] };
    } else secret[original] = value;
    delete properties[key];
  }
  const required = schema.required?.filter((key) => key in properties || !(key in fieldsOf(schema.properties)));
  const listedAsRead = Array.isArray(config.readOnly) && globTest(config.readOnly)(tool.name);
  const hinted = fieldsOf(tool.annotations).readOnlyHint === true || listedAsRead;
  const description = [tool.description, tool.title].find(isText);
  return {
    tool,
    operation: (input) => operation({ ...restore(input), ...secret }),
    described: withoutTokens({ description, input_schema: { ...schema, properties, required } }, scrub),
    readOnly: typeof config.readOnly === "boolean" ? config.readOnly : hinted,
    fixed: Object.keys(fixed).length ? fixed : undefined,
    repairs: scrub(repairs),
  };
}

export function shelfOf(config: ServerConfig, list: ToolList, secrets: Secrets): Shelf {
  const scrub = scrubber(secrets.all.filter(({ ordinary }) => !ordinary));
  const instructions = clip(secrets.scrub(list.instructions?.trim() ?? ""), MAX_INSTRUCTIONS);
  const shelf: Shelf = { config, tools: new Map(), instructions, warnings: [] };
  const leaveOut = (tool: string, why: string) =>
    shelf.warnings.push(`Server "${config.name}": the tool ${tool} is left out: ${why}.`);
  const isIncluded = globTest(config.includeTools ?? ["*"]);
  const isExcluded = globTest(config.excludeTools ?? []);
  for (const candidate of candidatesOf(list, leaveOut)) {
    const { name } = candidate.tool;
    if (!isIncluded(name) || isExcluded(name)) continue;
    try {
      shelf.tools.set(fullName(config.name, name).toWellFormed(), usable(candidate, config, scrub));
    } catch (error) {
      if (error instanceof Unrepairable) leaveOut(name, error.message);
      else if (error instanceof RangeError) leaveOut(name, "inputSchema is nested too deeply");
      else throw error;
    }
  }
  const listed = new Set(
    [...shelf.tools.values()].flatMap(({ tool }) => Object.keys(fieldsOf(fieldsOf(tool.inputSchema).properties))),
  );
  for (const key of Object.keys(config.fixedArguments ?? {}).filter((key) => !listed.has(key))) {
    shelf.warnings.push(
      `Server "${config.name}": no tool lists the fixed argument "${key}". ${suggest(key, [...listed])}`,
    );
  }
  return shelf;
}

export function toolsetOf(shelves: Shelf[]): Toolset {
  const all = shelves.flatMap(({ config, tools }) =>
    [...tools].map(([original, tool]) => ({ ...tool, original, server: config.name }))
  );
  const names = legalNames(all.map(({ server, tool }) => ({ server, name: tool.name })));
  const tools = all.map(({ server, original, described, readOnly, fixed, repairs }, at): OfferedTool => {
    const name = names[at];
    const changes = [...name === original ? [] : [`name: ${original} became ${name}`], ...repairs];
    return {
      definition: { name, ...described },
      readOnly,
      server,
      originalName: name === original ? undefined : original,
      repairs: changes.length ? changes : undefined,
      fixed,
    };
  });
  const instructions = shelves.filter((shelf) => shelf.instructions)
    .map((shelf) => `The MCP server "${shelf.config.name}" says this about its tools:\n${shelf.instructions}`);
  return {
    tools,
    instructions: instructions.join("\n\n") || undefined,
    origins: Object.fromEntries(shelves.map(({ config }) => [config.name, originOf(config)])),
    outputSchemas: defined(Object.fromEntries(all.map(({ tool }, at) => [names[at], tool.outputSchema]))),
  };
}
