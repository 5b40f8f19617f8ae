import assert from "node:assert/strict";
import { join } from "node:path";
import { ROOT } from "../support/binary.js";
import { scenario } from "../support/sandbox.js";

const SUITE = join(ROOT, "node_modules/@modelcontextprotocol/conformance/dist/index.js");
const CLIENT = `${Deno.execPath()} run -A ${join(ROOT, "tests/ci/conformance_client.js")}`;

for (const [version, count] of [["2026-07-28", 32], ["2025-11-25", 18]]) {
  scenario(`all ${count} client scenarios that ${version} requires`, async (box) => {
    const args = ["run", "-A", SUITE, "client", "--command", CLIENT, "--requirements", version, "--timeout", "120000"];
    const { stdout, stderr, code } = await box.toolloop(args, { command: Deno.execPath(), env: { NO_COLOR: "1" } });
    assert.equal(code, 0, stdout + stderr);
    assert.equal(stdout.match(/^✓ \S+: [1-9]\d* passed, 0 failed/gm).length, count, stdout);
  });
}
