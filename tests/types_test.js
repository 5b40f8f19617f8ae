import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { test } from "node:test";
import { ROOT } from "./support/binary.js";

test("the exported types describe the public functions", () => {
  const { status, stdout } = spawnSync("node", ["node_modules/typescript/bin/tsc", "-p", "tests/types"], {
    cwd: ROOT,
    encoding: "utf8",
  });
  assert.equal(status, 0, stdout);
});
