import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join, posix } from "node:path";
import { test } from "node:test";
import { ROOT, sourceFiles } from "./support/binary.js";

/** By file, what it imports, as paths from the root or as package names. Types load nothing. */
function importsBy(pattern) {
  return new Map(
    sourceFiles().map((file) => {
      const found = [...readFileSync(join(ROOT, file), "utf8").matchAll(pattern)].map((match) => match[1] ?? match[2]);
      return [file, found.map((name) => name.startsWith(".") ? posix.join(posix.dirname(file), name) : name)];
    }),
  );
}

const AT_START = /^(?:import|export) (?!type)[^;=]*?from "(.+)";/gm;
const atStart = importsBy(AT_START);
const ever = importsBy(new RegExp(`${AT_START.source}|(?<!typeof )import\\(\\s*"(.+?)"`, "gm"));

const strays = (from, forbidden) =>
  [...ever].filter(([file]) => from.test(file))
    .flatMap(([file, names]) => names.filter((name) => forbidden.test(name)).map((name) => `${file} → ${name}`));

test("imports point towards the loop, dynamic ones too", () => {
  assert.deepEqual(strays(/^core\/(loop|rules)\//, /^core\/(?!base|loop|rules)|^node:(fs|net|http|child_process)/), []);
  assert.deepEqual(strays(/^core\/base\//, /^core\/(?!base)/), []);
  assert.deepEqual(strays(/^core\//, /^(cli|demo|mcp-servers)\/|^commander|^@clack/), []);
  assert.deepEqual(strays(/^core\/(claude|mcp|store|tools)\//, /^core\/(views|replay|batch|eval|serve|restate)\//), []);
  assert.deepEqual(strays(/^mcp-servers\//, /^(core|cli|demo)\//), []);
});

function loadedBy(imports, file, path = [], loaded = new Set()) {
  assert.ok(!path.includes(file), `An import cycle: ${[...path.slice(path.indexOf(file)), file].join(" → ")}`);
  if (loaded.has(file)) return loaded;
  for (const name of imports.get(file) ?? []) loadedBy(imports, name, [...path, file], loaded);
  return loaded.add(file);
}

test("no import forms a cycle, and every file is reached", () => {
  const reached = new Set();
  for (const entry of ["main.ts", "mod.ts", "testing.ts"]) loadedBy(ever, entry, [], reached);
  const typesOnly = ["core/loop/run.ts"];
  assert.deepEqual([...ever.keys()].filter((file) => !reached.has(file) && !file.startsWith("demo/")), typesOnly);
});

test("a run loads no large library until it needs it", () => {
  const large =
    /^(@modelcontextprotocol|@restatedev|@opentelemetry|@bufbuild|@clack|zod|yaml|pg|hono|marked|undici|csv-)|-sdk$/;
  for (const entry of ["main.ts", "mod.ts", "cli/commands/run.ts"]) {
    assert.deepEqual([...loadedBy(atStart, entry)].filter((name) => large.test(name)), []);
  }
});
