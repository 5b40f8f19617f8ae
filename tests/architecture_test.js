import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join, posix } from "node:path";
import { test } from "node:test";
import { ROOT, sourceFiles } from "./support/binary.js";

/** What each file loads as it starts, by path from the root or by package name. Types load nothing. */
const imports = new Map(
  sourceFiles().map((file) => {
    const found = readFileSync(join(ROOT, file), "utf8").matchAll(/^(?:import|export) (?!type)[^;=]*?from "(.+)";/gm);
    return [file, [...found].map(([, name]) => name.startsWith(".") ? posix.join(posix.dirname(file), name) : name)];
  }),
);

const strays = (from, forbidden) =>
  [...imports].flatMap(([file, names]) => from.test(file) ? names.filter((name) => forbidden.test(name)) : []);

test("imports point towards the loop", () => {
  assert.deepEqual(strays(/^core\/loop\//, /^core\/(claude|mcp|store|system|views)\//), []);
  assert.deepEqual(strays(/^core\//, /^(cli|demo|mcp-servers)\//), []);
  assert.deepEqual(strays(/^core\/(claude|mcp|store)\//, /^core\/(views|replay|batch|restate)\//), []);
  assert.deepEqual(strays(/^mcp-servers\//, /^(core|cli|demo)\//), []);
});

function loadedBy(file, path = [], loaded = new Set()) {
  assert.ok(!path.includes(file), `An import cycle: ${[...path, file].join(" → ")}`);
  if (loaded.has(file)) return loaded;
  for (const name of imports.get(file) ?? []) loadedBy(name, [...path, file], loaded);
  return loaded.add(file);
}

test("no import forms a cycle, and a run with no servers loads no MCP SDK", () => {
  for (const file of imports.keys()) loadedBy(file);
  for (const entry of ["main.ts", "mod.ts", "cli/commands/run.ts"]) {
    assert.deepEqual(
      [...loadedBy(entry)].filter((name) => /^(@modelcontextprotocol|@restatedev|@opentelemetry|zod)/.test(name)),
      [],
    );
  }
});
