// Rewrites any dialect of JSON Schema as draft 2020-12 with only standard keywords, which is all that the API takes.
import { unescape } from "node:querystring";
import { isObject, isString, type JsonObject } from "../../base/json.ts";

export type Subschema = JsonObject | boolean;

const MAX_DEPTH = 100;

/** Says which field of a tool's schema cannot be repaired, and why. */
export class Unrepairable extends Error {
  override readonly name = "Unrepairable";
}

const isBoolean = (value: unknown): boolean => typeof value === "boolean";
const isCount = (value: unknown): boolean => Number.isInteger(value) && value as number >= 0;
const unique = <T>(items: T[]): T[] => [...new Set(items)];
const each = <T>(keywords: string, value: T): [string, T][] => keywords.split(" ").map((keyword) => [keyword, value]);

/** Keywords that hold plain values, and the test that a legal value passes. */
const VALUES = new Map<string, (value: unknown) => boolean>([
  ...each("title description pattern format contentEncoding contentMediaType", isString),
  ...each("uniqueItems deprecated readOnly writeOnly", isBoolean),
  ...each("minimum maximum exclusiveMinimum exclusiveMaximum", Number.isFinite),
  ...each("minLength maxLength minItems maxItems minContains maxContains minProperties maxProperties", isCount),
  ...each("enum examples", Array.isArray),
  ...each("const default", () => true),
  ["multipleOf", (value) => Number.isFinite(value) && value as number > 0],
]);

const APPLICATORS = new Map<string, "one" | "list" | "map">([
  ...each("items contains additionalProperties propertyNames not if then else contentSchema", "one" as const),
  ...each("unevaluatedItems unevaluatedProperties", "one" as const),
  ...each("allOf anyOf oneOf prefixItems", "list" as const),
  ...each("properties patternProperties dependentSchemas", "map" as const),
]);

/** These say nothing about the input once every reference has been resolved. */
const BOOKKEEPING =
  /^(\$(schema|id|anchor|dynamicAnchor|recursiveAnchor|comment|vocabulary|defs)|id|definitions|components)$/;

const TYPES = new Map([
  ...each("string str text", "string"),
  ...each("integer int long int32 int64", "integer"),
  ...each("number float double decimal", "number"),
  ...each("boolean bool", "boolean"),
  ...each("object dict map", "object"),
  ...each("array list tuple", "array"),
  ...each("null none", "null"),
]);

export interface Normalised {
  root: Subschema;
  /** Every schema that a `$ref` points at, by the name that follows `#/$defs/`. */
  defs: Map<string, Subschema>;
  repairs: Set<string>;
}

export function normalise(document: JsonObject): Normalised {
  const repairs = new Set<string>();
  const defs = new Map<string, Subschema>();
  const names = new Map<unknown, string>();
  const note = (path: string, what: string) => void repairs.add(`${path || "root"}: ${what}`);
  const resolve = resolverOf(document);

  function reference(ref: string, path: string): string | undefined {
    const target = resolve(ref);
    if (target === undefined) return undefined;
    if (!names.has(target)) {
      const stem = ref.split(/[/#]/).at(-1)!.replace(/[^\w.-]/g, "_") || "root";
      let name = stem;
      for (let count = 2; defs.has(name); count++) name = `${stem}_${count}`;
      names.set(target, name);
      defs.set(name, true);
    }
    const moved = `#/$defs/${names.get(target)}`;
    if (moved !== ref) note(path, `moved ${ref} to ${moved}`);
    return moved;
  }

  function visit(given: unknown, path: string, depth: number): Subschema {
    if (depth > MAX_DEPTH) throw new Unrepairable(`${path.slice(0, 60)}… is nested more than ${MAX_DEPTH} deep`);
    if (typeof given === "boolean") return given;
    if (!isObject(given)) {
      note(path, "was not a schema");
      return isString(given) ? visit({ type: given }, path, depth) : {};
    }
    const schema: JsonObject = {};
    const at = (step: string | number) => path ? `${path}.${step}` : String(step);
    for (const [keyword, value] of Object.entries(upgrade(given, (what) => note(path, what)))) {
      const shape = APPLICATORS.get(keyword);
      const inner = (item: unknown, step: string) => visit(item, at(step), depth + 1);
      if (shape === "one" && value !== null) schema[keyword] = inner(value, keyword);
      else if (shape === "list" && Array.isArray(value) && value.length) {
        schema[keyword] = value.map((item, index) => inner(item, `${keyword}[${index}]`));
      } else if (shape === "map" && isObject(value)) {
        schema[keyword] = Object.fromEntries(Object.entries(value).map(([key, item]) => [key, inner(item, key)]));
      } else if (keyword === "$ref" && isString(value)) {
        const ref = reference(value, path);
        if (ref) schema.$ref = ref;
        else if (!path) throw new Unrepairable(`the root $ref ${value} points at nothing in the schema`);
        else {
          note(path, `${value} points at nothing in the schema, so any value is accepted`);
          schema.title ??= value;
        }
      } else if (VALUES.get(keyword)?.(value) || ["type", "required", "dependentRequired"].includes(keyword)) {
        schema[keyword] = value;
      } else if (!BOOKKEEPING.test(keyword)) note(path, `dropped ${keyword}`);
    }
    return schema;
  }

  const root = visit(document, "", 0);
  // Visiting one target may add more, which this loop then reaches: a long chain of references costs no stack.
  for (const [target, name] of names) defs.set(name, visit(target, `$defs.${name}`, 0));
  const declared = [document.$defs, document.definitions].flatMap((group) =>
    isObject(group) ? Object.values(group) : []
  );
  const unused = declared.filter((def) => !names.has(def)).length;
  if (unused) note("", `dropped ${unused} unused $defs`);
  return { root, defs, repairs };
}

/** One schema object with older drafts' and OpenAPI's keywords in their 2020-12 form. It does not go deeper. */
function upgrade(given: JsonObject, note: (what: string) => void): JsonObject {
  const { nullable, "x-nullable": swaggerNullable, example, dependencies, additionalItems, ...rest } = given;
  const { divisibleBy, extends: base, $recursiveRef, $dynamicRef, required, dependentRequired, type, ...kept } = rest;
  const schema: JsonObject = { ...(type !== undefined && typeOf(type, note)), ...kept };
  const set = (keyword: string, value: unknown, from: string) => {
    schema[keyword] = value;
    note(`${from} became ${keyword}`);
  };

  for (const [keyword, value] of Object.entries(schema)) {
    const isNumeric = /^(m(in|ax)|exclusiveM|multipleOf)/.test(keyword) && isString(value) && value.trim();
    if (isNumeric && VALUES.get(keyword)?.(Number(value))) set(keyword, Number(value), `the text "${value}"`);
  }
  for (const [bound, flag] of [["minimum", "exclusiveMinimum"], ["maximum", "exclusiveMaximum"]]) {
    if (schema[flag] !== true || !(bound in schema)) continue;
    set(flag, schema[bound], `an exclusive ${bound}`);
    delete schema[bound];
  }
  if (Array.isArray(schema.items)) {
    set("prefixItems", schema.items, "a list of items");
    delete schema.items;
    if (additionalItems !== undefined) schema.items = additionalItems;
  }
  if (divisibleBy !== undefined) set("multipleOf", divisibleBy, "divisibleBy");
  if (base !== undefined) set("allOf", [schema.allOf ?? [], base].flat(), "extends");
  if (example !== undefined && !schema.examples) set("examples", [example], "example");
  if ($recursiveRef ?? $dynamicRef) set("$ref", $recursiveRef ?? $dynamicRef, "a dynamic reference");

  const needs = Object.entries({
    ...isObject(dependencies) && dependencies,
    ...isObject(dependentRequired) && dependentRequired,
  });
  const lists = needs.filter(([, need]) => Array.isArray(need) || isString(need));
  const schemas = needs.filter(([, need]) => isObject(need) || isBoolean(need));
  if (lists.length) schema.dependentRequired = Object.fromEntries(lists.map(([key, need]) => [key, namesOf(need)]));
  if (schemas.length) schema.dependentSchemas = { ...Object(schema.dependentSchemas), ...Object.fromEntries(schemas) };
  if (dependencies !== undefined) note("dependencies became dependentRequired or dependentSchemas");

  const flagged = Object.entries(isObject(schema.properties) ? schema.properties : {})
    .filter(([, property]) => isObject(property) && property.required === true).map(([key]) => key);
  if (flagged.length) note(`required: true on ${flagged.join(", ")} became a list`);
  if (Array.isArray(required) || isString(required) || flagged.length) {
    schema.required = namesOf([required, flagged].flat());
  }

  if (nullable !== true && swaggerNullable !== true) return schema;
  note("nullable became a null type");
  if (["$ref", "allOf", "anyOf", "oneOf", "const"].some((keyword) => keyword in schema)) {
    const { description, ...inner } = schema;
    return { ...(description !== undefined && { description }), anyOf: [inner, { type: "null" }] };
  }
  if (schema.type) schema.type = unique([schema.type, "null"].flat());
  if (Array.isArray(schema.enum)) schema.enum = unique([...schema.enum, null]);
  return schema;
}

const namesOf = (value: unknown): string[] => unique([value].flat().filter(isString));

function typeOf(type: unknown, note: (what: string) => void): { type?: string | string[] } {
  const known = unique([type].flat().map((name) => isObject(name) ? undefined : TYPES.get(String(name).toLowerCase())));
  const legal = known.length && !known.includes(undefined) ? (Array.isArray(type) ? known : known[0]) : undefined;
  if (JSON.stringify(legal) !== JSON.stringify(type)) note(`type ${JSON.stringify(type)} became ${legal ?? "any"}`);
  return legal ? { type: legal as string | string[] } : {};
}

/** Finds what a `$ref` points at: by JSON pointer, by anchor or by id. Nothing is ever fetched. */
function resolverOf(document: JsonObject): (ref: string) => unknown {
  let labelled: Map<string, unknown> | undefined;
  const byLabel = (label: string) => {
    if (!labelled) {
      labelled = new Map();
      for (const queue: unknown[] = [document]; queue.length;) {
        const node = queue.pop() as JsonObject;
        for (const id of [node.$id, node.id].filter(isString)) labelled.set(id.replace(/#$/, ""), node);
        for (const anchor of [node.$anchor, node.$dynamicAnchor].filter(isString)) labelled.set(`#${anchor}`, node);
        for (const inner of Object.values(node)) if (typeof inner === "object" && inner) queue.push(inner);
      }
    }
    return labelled.get(label);
  };
  return (ref) => {
    const [address, fragment = ""] = ref.split("#");
    if (fragment && !fragment.startsWith("/")) return byLabel(`#${fragment}`);
    const target = fragment.split("/").slice(1).reduce((node: unknown, step) => {
      const key = unescape(step).replaceAll("~1", "/").replaceAll("~0", "~");
      return typeof node === "object" && node && Object.hasOwn(node, key) ? (node as JsonObject)[key] : undefined;
    }, address ? byLabel(address) : document);
    return isObject(target) || isBoolean(target) ? target : undefined;
  };
}
