// The tests of what differs between runtimes, with the command run from its source on Deno, and as built for Node.
import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import process from "node:process";
import { test } from "node:test";
import { ROOT } from "../support/binary.js";

const FILES = ["writes", "remote", "roads", "store", "economy"].map((name) => `tests/${name}_test.js`);

for (const runtime of ["deno", "node"]) {
  test(`on ${runtime}`, () => {
    const env = { ...process.env, TEST_RUNTIME: runtime };
    const { status, stdout, stderr } = spawnSync(Deno.execPath(), ["test", "-A", "--parallel", ...FILES], {
      cwd: ROOT,
      env,
      encoding: "utf8",
    });
    assert.equal(status, 0, stdout + stderr);
  });
}
