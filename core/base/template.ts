// {{name}} in a prompt, a key, a file name or a fixed argument. A value goes in once, as text.
import { mapStrings } from "./json.ts";
import { usageError } from "./outcome.ts";
import { foldName } from "./text.ts";

const PLACEHOLDER = /\{\{\s*([^{}]+?)\s*\}\}/g;

/** The names in any text within a value, each once. */
export function variablesIn(value: unknown): string[] {
  const names = new Set<string>();
  mapStrings(value, (text) => {
    for (const [, name] of text.matchAll(PLACEHOLDER)) names.add(name);
    return text;
  });
  return [...names];
}

export function fill<T>(template: T, vars: Record<string, unknown>): T {
  return mapStrings(template, (text) =>
    text.replace(PLACEHOLDER, (_, name: string) => {
      const key = Object.hasOwn(vars, name)
        ? name
        : Object.keys(vars).find((given) => foldName(given) === foldName(name));
      if (key === undefined) {
        throw usageError(`The variable "${name}" has no value. Give it one with the vars setting.`);
      }
      return String(vars[key]);
    }));
}
