import Ajv2020 from "ajv/dist/2020.js";
import Ajv07 from "ajv/dist/ajv.js";
import fc from "fast-check";
import assert from "node:assert/strict";
import { test } from "node:test";
import { convertInput } from "../core/mcp/repair/input.ts";
import { legalKeys, legalNames } from "../core/mcp/repair/names.ts";
import { Unrepairable } from "../core/mcp/repair/schema.ts";
import { schemaBreaches } from "./support/rules.js";

const SEEDED = { seed: 2027, numRuns: 300 };
const LAX = { strict: false, validateFormats: false, ownProperties: true };
const older = new Ajv07.default(LAX), current = new Ajv2020.default(LAX);

const key = fc.oneof(
  fc.constantFrom("id", "StartTime<", "StartTime>", "StartTime", "$filter", "a b", "名前", "", "x".repeat(70), "type"),
  fc.string({ maxLength: 6 }).filter((text) => text !== "__proto__"),
);

/** A draft-07 or OpenAPI schema together with a value that meets it. */
const { value: anyCase, object: objectCase } = fc.letrec((tie) => ({
  value: fc.oneof(
    { maxDepth: 3 },
    fc.string().map((value) => ({ schema: { type: "string", example: value, "x-internal": true }, value })),
    fc.integer().map((value) => ({ schema: { type: "integer", exclusiveMinimum: value - 1 }, value })),
    fc.constant({ schema: { type: "string", nullable: true }, value: null }),
    fc.constant({ schema: { $ref: "#/definitions/a%20flag" }, value: true }),
    fc.jsonValue({ maxDepth: 1 }).map((value) => ({ schema: { const: value }, value })),
    fc.array(tie("value"), { minLength: 1, maxLength: 3 }).map((items) => ({
      schema: { type: "array", items: items.map(({ schema }) => schema), additionalItems: false },
      value: items.map(({ value }) => value),
    })),
    fc.tuple(tie("value"), tie("value")).map(([a, b]) => ({ schema: { anyOf: [a.schema, b.schema] }, value: b.value })),
    tie("object"),
  ),
  object: fc.uniqueArray(fc.tuple(key, tie("value"), fc.boolean()), { selector: ([name]) => name, maxLength: 4 })
    .map((fields) => ({
      schema: {
        type: "object",
        properties: Object.fromEntries(fields.map(([name, { schema }]) => [name, schema])),
        required: fields.filter(([, , required]) => required).map(([name]) => name),
        additionalProperties: false,
      },
      value: Object.fromEntries(fields.map(([name, { value }]) => [name, value])),
    })),
}));

const ROOTS = [
  (own) => own,
  ({ type: _, ...own }) => own,
  (own) => ({ allOf: [own] }),
  (own, other) => ({ anyOf: [other, own] }),
  (own, other) => ({ $ref: "#/definitions/input", definitions: { input: own, unused: other } }),
];

test("input that was valid still is, and maps back unchanged", () => {
  const property = fc.property(objectCase, objectCase, fc.constantFrom(...ROOTS), (own, other, wrap) => {
    const root = wrap(own.schema, other.schema);
    const given = { ...root, definitions: { ...root.definitions, "a flag": { type: "boolean" } } };
    const value = JSON.parse(JSON.stringify(own.value));
    assert.ok(older.validate(JSON.parse(JSON.stringify(given)), value), older.errorsText());
    const { schema, restore } = convertInput(JSON.parse(JSON.stringify(given)));
    assert.deepEqual([...schemaBreaches(schema)], []);
    const offered = Object.keys(schema.properties).map((legal) => [legal, Object.keys(restore({ [legal]: 0 }))[0]]);
    const input = Object.fromEntries(
      offered.filter(([, name]) => Object.hasOwn(value, name)).map(([legal, name]) => [legal, value[name]]),
    );
    assert.ok(current.validate(schema, input), current.errorsText());
    assert.deepEqual(restore(input), value);
  });
  fc.assert(property, SEEDED);
});

test("any JSON in any keyword gives a legal schema, or a reason", () => {
  const keyword = fc.constantFrom(
    ..."type properties required items anyOf oneOf allOf $ref $defs enum minimum exclusiveMinimum nullable".split(" "),
    ..."dependencies additionalProperties pattern description not if default extends minLength dependentRequired".split(
      " ",
    ),
  );
  const { junk } = fc.letrec((tie) => ({
    junk: fc.dictionary(keyword, tie("value"), { maxKeys: 5 }),
    value: fc.oneof(
      { maxDepth: 4 },
      fc.constantFrom("object", "string", "#", "#/properties/type", "#/$defs/x", "5", -1, true, false, null, [], {}),
      tie("junk"),
      fc.array(tie("value"), { maxLength: 3 }),
      anyCase.map(({ schema }) => schema),
    ),
  }));
  const property = fc.property(junk, (given) => {
    try {
      assert.deepEqual([...schemaBreaches(convertInput(JSON.parse(JSON.stringify(given))).schema)], []);
    } catch (error) {
      if (!(error instanceof Unrepairable)) throw error;
    }
  });
  fc.assert(property, { ...SEEDED, numRuns: 3000 });
});

test("older dialects keep their meaning", () => {
  const { schema } = convertInput({
    properties: {
      count: { type: "int", minimum: 0, exclusiveMinimum: true, required: true },
      pair: { type: "array", items: [{ type: "string" }, { type: "number" }] },
      tree: { $ref: "#/definitions/tree" },
    },
    definitions: { tree: { type: "array", items: { $ref: "#/definitions/tree" } }, unused: {} },
  });
  const accepts = (input) => current.validate(schema, input);
  assert.ok(accepts({ count: 1, pair: ["a", 1], tree: [[[]]] }));
  for (const input of [{}, { count: 0 }, { count: 1, pair: [1] }, { count: 1, tree: [[1]] }]) {
    assert.ok(!accepts(input));
  }
  assert.deepEqual(Object.keys(schema.$defs), ["tree"]);
});

test("a union at the root is told to Claude in words", () => {
  const branch = (by) => ({ properties: { [by]: { type: "string" } }, required: [by] });
  assert.match(convertInput({ oneOf: [branch("id"), branch("email")] }).schema.description, /\{id\}; or \{email\}/);
});

test("tool names are legal, unique, and the same in any order", () => {
  const part = fc.oneof(
    fc.constantFrom("a", "a.b", "a_b", "a__b", "b", "é", "n".repeat(80)),
    fc.string({ unit: "binary" }),
  );
  const tools = fc.uniqueArray(fc.record({ server: part, name: part }), { selector: (tool) => JSON.stringify(tool) });
  const property = fc.property(tools, (given) => {
    const names = legalNames(given);
    assert.equal(new Set(names).size, given.length);
    for (const name of names) assert.match(name, /^[\w-]{1,64}$/);
    assert.deepEqual(legalNames(given.toReversed()).toReversed(), names);
  });
  fc.assert(property, SEEDED);
});

test("a legal key is never renamed, and no two keys meet", () => {
  const property = fc.property(fc.uniqueArray(key), (given) => {
    const keys = legalKeys(given);
    assert.equal(new Set(keys.values()).size, given.length);
    for (const [name, legal] of keys) assert.equal(name === legal, /^[\w.-]{1,64}$/.test(name));
  });
  fc.assert(property, SEEDED);
});
