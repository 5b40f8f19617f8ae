// A tool's input schema as the API wants its root: one plain object, with legal keys.
import type { Tool } from "@anthropic-ai/sdk/resources/messages";
import { isObject, type JsonObject } from "../../base/json.ts";
import { legalKeys } from "./names.ts";
import { normalise, type Subschema, Unrepairable } from "./schema.ts";

const MAX_PARTS = 2000;

export interface Input {
  schema: Tool["input_schema"];
  repairs: string[];
  /** Turns Claude's input into what the server expects. */
  restore(input: JsonObject): JsonObject;
}

/** An object schema without combinators. What else they said is kept in `choices`, and told to Claude in words. */
interface Flat {
  properties: Map<string, Subschema>;
  required: string[];
  /** The object's other keywords. */
  rest: JsonObject;
  /** The branches of each union. */
  choices: Flat[][];
}

const ANNOTATIONS = new Set(["title", "description", "default", "examples", "deprecated"]);

export function convertInput(given: unknown): Input {
  const empty = given === undefined || given === null || Array.isArray(given) && !given.length || given === true;
  if (!empty && !isObject(given)) throw new Unrepairable("inputSchema is not an object");
  const { root, defs, repairs } = normalise(empty ? {} : given as JsonObject);
  const top = root as JsonObject;
  const flat = flatten(top, defs, [], { parts: 0 });
  if (!flat) throw new Unrepairable("inputSchema.type does not allow an object, and a tool's input is always one");
  if (top.type !== "object") repairs.add("root: type became object");
  const merged = ["$ref", "allOf", "anyOf", "oneOf"].filter((keyword) => keyword in top);
  if (merged.length) repairs.add(`root: merged ${merged.join(" and ")} into one object`);

  const keys = legalKeys([...new Set([...flat.properties.keys(), ...flat.required])]);
  const renamed = [...keys].filter(([key, legal]) => key !== legal);
  for (const [key, legal] of renamed) repairs.add(`root: the key "${key}" became ${legal}`);

  // Rules that name keys, or that count on seeing all of them, cannot survive a rename or a merge. They become words.
  const reshaped = renamed.length > 0 || merged.length > 0;
  const survives = ([keyword]: [string, unknown]) =>
    !reshaped || ANNOTATIONS.has(keyword) || keyword === "additionalProperties" && !flat.rest.patternProperties;
  const rest = Object.entries(flat.rest);
  const rules = Object.fromEntries(rest.filter((entry) => !survives(entry)));
  const notes = [
    flat.rest.description,
    ...flat.choices.map((branches) => describeChoice(branches, keys)),
    describeRules(rules),
    renamed.length && `Renamed keys: ${renamed.map(([key, legal]) => `${legal} is "${key}"`).join(", ")}.`,
  ].filter(Boolean).join("\n");
  const schema = {
    type: "object" as const,
    properties: Object.fromEntries(
      [...flat.properties].map(([key, property]) => [keys.get(key), property === true ? {} : property]),
    ),
    ...(flat.required.length && { required: flat.required.map((key) => keys.get(key)!) }),
    ...Object.fromEntries(rest.filter(survives)),
    ...(notes && { description: notes }),
  };
  const used = usedDefs([schema, rules], defs);
  const originals = new Map(renamed.map(([key, legal]) => [legal, key]));
  return {
    schema: { ...schema, ...(used.size && { $defs: Object.fromEntries(used) }) },
    repairs: [...repairs],
    restore: (input) =>
      Object.fromEntries(Object.entries(input).map(([key, value]) => [originals.get(key) ?? key, value])),
  };
}

const defName = (ref: unknown): string => String(ref).slice("#/$defs/".length);

/** Undefined when the schema accepts no object. */
function flatten(
  schema: Subschema,
  defs: Map<string, Subschema>,
  within: string[],
  count: { parts: number },
): Flat | undefined {
  if (++count.parts > MAX_PARTS) throw new Unrepairable(`the root's unions have more than ${MAX_PARTS} parts`);
  if (schema === false) return undefined;
  const { type = "object", properties = {}, required = [], $ref, allOf = [], anyOf, oneOf, ...rest } = schema === true
    ? {} as JsonObject
    : schema;
  if (![type].flat().includes("object")) return undefined;
  const flat: Flat = {
    properties: new Map(Object.entries(properties as Record<string, Subschema>)),
    required: required as string[],
    rest,
    choices: [],
  };
  const inner = (part: Subschema) => flatten(part, defs, within, count);

  const parts = (allOf as Subschema[]).map(inner);
  const name = defName($ref);
  if ($ref && !within.includes(name)) parts.push(flatten(defs.get(name)!, defs, [...within, name], count));
  for (const part of parts) {
    if (!part) return undefined;
    const { description, additionalProperties: _, ...rules } = part.rest;
    mergeInto(flat, part.properties, part.required);
    flat.rest = {
      ...rules,
      ...flat.rest,
      description: [flat.rest.description, description].filter(Boolean).join("\n") || undefined,
    };
    flat.choices.push(...part.choices);
  }

  for (const union of [anyOf, oneOf].filter(Array.isArray)) {
    const branches = union.map(inner).filter((branch) => branch !== undefined);
    if (!branches.length) return undefined;
    const keys = new Set(branches.flatMap(({ properties }) => [...properties.keys()]));
    const either = [...keys].flatMap((key): [string, Subschema][] => {
      const forms = branches.flatMap(({ properties }) => properties.has(key) ? [properties.get(key)!] : []);
      // A branch that narrows a shared key must not narrow it for the branches that leave it alone.
      return flat.properties.has(key) && forms.length < branches.length ? [] : [[key, combine("anyOf", forms)]];
    });
    mergeInto(
      flat,
      new Map(either),
      branches[0].required.filter((key) => branches.every(({ required }) => required.includes(key))),
    );
    flat.choices.push(...branches.length > 1 ? [branches] : branches[0].choices);
  }
  return flat;
}

function mergeInto(flat: Flat, properties: Map<string, Subschema>, required: string[]): void {
  for (const [key, property] of properties) {
    flat.properties.set(
      key,
      flat.properties.has(key) ? combine("allOf", [flat.properties.get(key)!, property]) : property,
    );
  }
  flat.required = [...new Set([...flat.required, ...required])];
}

function combine(keyword: "allOf" | "anyOf", schemas: Subschema[]): Subschema {
  const distinct = [...new Map(schemas.map((schema) => [JSON.stringify(schema), schema])).values()];
  return distinct.length === 1 ? distinct[0] : { [keyword]: distinct };
}

function describeChoice(branches: Flat[], keys: Map<string, string>): string {
  const describe = ({ properties, required, rest, choices }: Flat) => {
    const fields = [...new Set([...properties.keys(), ...required])].map((key) => {
      const property = Object(properties.get(key));
      const fixed = "const" in property ? [property.const] : property.enum;
      const values = fixed ? `=${fixed.map((value: unknown) => JSON.stringify(value)).join("|")}` : "";
      return `${keys.get(key) ?? key}${required.includes(key) ? "" : "?"}${values}`;
    });
    const more = [
      rest.description ?? rest.title,
      describeRules(rest),
      ...choices.map((inner) => describeChoice(inner, keys)),
    ];
    return [`{${fields.join(", ")}}`, ...more].filter(Boolean).join(" ");
  };
  return `Give one of these sets of keys (? is optional): ${branches.map(describe).join("; or ")}`;
}

function describeRules(keywords: JsonObject): string {
  const rules = Object.entries(keywords).filter(([keyword]) =>
    !ANNOTATIONS.has(keyword) && keyword !== "additionalProperties"
  );
  return rules.length ? `The input must also meet: ${JSON.stringify(Object.fromEntries(rules))}` : "";
}

/** Merging can leave a definition with nothing that points at it. */
function usedDefs(schema: unknown, defs: Map<string, Subschema>): Map<string, Subschema> {
  const used = new Map<string, Subschema>();
  const collect = (from: unknown) =>
    JSON.stringify(from, (key, value) => {
      if (key === "$ref" && defs.has(defName(value))) used.set(defName(value), defs.get(defName(value))!);
      return value;
    });
  if (defs.size) collect(schema);
  for (const def of used.values()) collect(def);
  return used;
}
