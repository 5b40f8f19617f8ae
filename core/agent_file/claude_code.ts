// The keys of Claude Code's agent files, in toolloop's terms.
import type { JsonObject } from "../base/json.ts";
import type { Rule } from "../rules/rule.ts";
import type { Located } from "./yaml.ts";

const COSMETIC = ["color", "background", "memory", "skills", "isolation", "initialPrompt"];
/** Ignoring these would take away a guard that the file's author counted on. */
const UNSAFE_TO_IGNORE: Record<string, string> = {
  hooks: "toolloop runs no hooks. Say what may run with rules",
  permissionMode: "toolloop has no permission modes. Say what may run with rules",
};

/** Claude Code's lists are split at commas or spaces, and `mcp__SERVER` in one is all of that server's tools. */
export function globsFrom(list: unknown): string[] {
  const names = [list].flat().flatMap((item) => String(item).match(/[^\s,(]+(\([^)]*\))?/g) ?? []);
  return names.map((name) => /^mcp__(?!.*__)[^*]+$/.test(name) ? `${name}__*` : name);
}

/** Such as Read and Bash(git:*). toolloop has none of them. */
export const isBuiltIn = (name: string): boolean => /^[A-Z][A-Za-z]+(\(.*\))?$/.test(name);

/** Its descriptions are often not valid YAML, for want of quotes. */
export function withDescriptionQuoted(frontMatter: string): string {
  const unquoted = /^description:[ \t]+([^\s"'|>].*(?:: | #).*)$(?!\n[ \t]+\S)/m;
  return frontMatter.replace(unquoted, (_, text) => `description: ${JSON.stringify(text.trim())}`);
}

export interface Translated {
  fields: JsonObject;
  /** To go with the file's own. */
  rules: Rule[];
  warnings: string[];
}

export function translate(given: JsonObject, { placeOf, refuse }: Located): Translated {
  const { tools, disallowedTools, maxTurns, ...fields } = given;
  const warnings: string[] = [];
  const warn = (key: string, text: string) => warnings.push(`${placeOf(key)}: ${text}`);
  for (const key of Object.keys(fields)) {
    if (Object.hasOwn(UNSAFE_TO_IGNORE, key)) {
      throw refuse({ path: [key], text: `cannot be honoured: ${UNSAFE_TO_IGNORE[key]}` });
    }
    if (!COSMETIC.includes(key)) continue;
    warn(key, `"${key}" is for Claude Code, and is ignored.`);
    delete fields[key];
  }
  if (fields.model === "inherit") delete fields.model;
  if (maxTurns !== undefined) fields.maxSteps ??= maxTurns;

  const rules: Rule[] = globsFrom(disallowedTools ?? []).filter((name) => !isBuiltIn(name))
    .map((glob) => ({ deny: glob, source: placeOf("disallowedTools") }));
  if (tools !== undefined) {
    const listed = globsFrom(tools);
    const builtIn = listed.filter(isBuiltIn);
    if (builtIn.length) warn("tools", `toolloop does not have Claude Code's own tools: ${builtIn.join(", ")}.`);
    rules.push({ deny: "*", except: listed, source: placeOf("tools") });
  }
  return { fields, rules, warnings };
}
