// Mends what models get wrong in a call's input, where the schema leaves only one reading.
import { fieldsOf, isObject, isString, type JsonObject, losesDigits, parseJson, sameJson } from "../base/json.ts";
import { fill } from "../base/template.ts";
import type { OfferedTool, Vars } from "../loop/toolset.ts";

const MAX_DEPTH = 30;
const ANY = ["string", "number", "integer", "boolean", "object", "array", "null"];

const typeOf = (value: unknown): string => value === null ? "null" : Array.isArray(value) ? "array" : typeof value;

class Mender {
  readonly changes: string[] = [];
  readonly #defs: JsonObject;

  constructor(root: unknown) {
    this.#defs = fieldsOf(fieldsOf(root).$defs);
  }

  /** The plain schemas that a value may meet, with references followed and unions opened. */
  #branches(given: unknown, depth = 0): JsonObject[] {
    const schema = fieldsOf(given);
    if (depth > MAX_DEPTH) return [{}];
    if (isString(schema.$ref)) return this.#branches(this.#defs[schema.$ref.split("/").at(-1)!], depth + 10);
    const parts = schema.anyOf ?? schema.oneOf ??
      (Array.isArray(schema.allOf) && schema.allOf.length === 1 && schema.allOf);
    if (!Array.isArray(parts) || schema.type) return [schema];
    return parts.flatMap((part) => this.#branches(part, depth + 1));
  }

  #typesOf({ type, enum: choices, const: only }: JsonObject): unknown[] {
    if (type) return [type].flat();
    if (Array.isArray(choices)) return choices.map(typeOf);
    return only === undefined ? ANY : [typeOf(only)];
  }

  #accepts(schema: unknown, value: unknown): JsonObject[] {
    const isMet = (type: unknown) => type === typeOf(value) || type === "integer" && Number.isInteger(value);
    return this.#branches(schema).filter((branch) => this.#typesOf(branch).some(isMet));
  }

  mend(value: unknown, schema: unknown, path: string, depth = 0): unknown {
    if (depth > MAX_DEPTH) return value;
    const meant = isString(value) && !this.#accepts(schema, value).length ? this.#meantBy(value, schema, path) : value;
    const [branch, ...others] = this.#accepts(schema, meant);
    if (!branch || others.length) return meant;
    if (Array.isArray(meant) && !branch.prefixItems) {
      return meant.map((item, at) => this.mend(item, branch.items, `${path}[${at}]`, depth + 1));
    }
    return isObject(meant) ? this.#mendObject(meant, branch, path, depth) : meant;
  }

  #meantBy(text: string, schema: unknown, path: string): unknown {
    const parsed = parseJson(text);
    if (parsed === undefined || parsed === null || losesDigits(text) || !this.#accepts(schema, parsed).length) {
      return text;
    }
    this.changes.push(
      `${path} was text, and became ${
        typeOf(parsed) === "array" ? "a list" : `${isObject(parsed) ? "an" : "a"} ${typeOf(parsed)}`
      }`,
    );
    return parsed;
  }

  #mendObject(value: JsonObject, schema: JsonObject, path: string, depth: number): JsonObject {
    const properties = fieldsOf(schema.properties);
    const required = [schema.required].flat();
    return Object.fromEntries(
      Object.entries(value).flatMap(([key, item]) => {
        const inner = Object.hasOwn(properties, key) ? properties[key] : undefined;
        const at = path ? `${path}.${key}` : key;
        if (item !== null || required.includes(key) || this.#accepts(inner, null).length) {
          return [[key, this.mend(item, inner, at, depth + 1)]];
        }
        this.changes.push(`${at} was null, and was left out`);
        return [];
      }),
    );
  }
}

export interface Mended {
  input: JsonObject;
  /** One short sentence for each change. */
  changes: string[];
}

export function mend(input: JsonObject, { definition: { input_schema } }: OfferedTool): Mended {
  const mender = new Mender(input_schema);
  return { input: mender.mend(input, input_schema, "") as JsonObject, changes: mender.changes };
}

/** The input as its server will get it: mended, and with the tool's fixed arguments. */
export function prepare(given: JsonObject, tool: OfferedTool, vars: Vars): Mended {
  const { input, changes } = mend(given, tool);
  for (const [key, { value, schema }] of Object.entries(tool.fixed ?? {})) {
    const fixed = new Mender(schema).mend(fill(value, vars), schema, key);
    if (!sameJson(input[key], fixed)) changes.push(`${key} is a fixed argument`);
    input[key] = fixed;
  }
  return { input, changes };
}
