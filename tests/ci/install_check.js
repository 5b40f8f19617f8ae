import assert from "node:assert/strict";
import { execSync } from "node:child_process";
import { copyFileSync, renameSync, statSync } from "node:fs";
import { basename, join } from "node:path";
import process from "node:process";
import { test } from "node:test";
import { ANSWER, use } from "../support/api.js";
import { binary, ROOT } from "../support/binary.js";
import { posix, scenario } from "../support/sandbox.js";
import { gitUrl, projectWith, tarball, tsc } from "./project.js";

const NO_KEY = { ANTHROPIC_API_KEY: undefined };
const DEMO_ENDING = /I cancelled 2 orders[^]*None is open/;

const PROGRAM = `
  import { Chat, tool } from "toolloop";
  import { z } from "zod";

  const double = tool({ name: "double", description: "", input: z.object({ n: z.number() }), run: ({ n }) => 2 * n });
  // @ts-expect-error: the schema types the input, so this check fails if the types are missing
  tool({ name: "wrong", description: "", input: z.object({ n: z.number() }), run: ({ n }) => n.length });
  await using chat = new Chat({ tools: [double] });
  console.log((await chat.run("Go")).result);
`;

for (const [from, source] of [["the tarball", tarball], ["a git URL", gitUrl]]) {
  scenario(`from ${from}, the command runs on Node, and the library on Node, Deno and Bun`, async (box) => {
    const project = projectWith(source(), ["zod", "@types/node"]);
    for (const name of ["node_modules", "package.json"]) renameSync(join(project, name), box.path(name));
    const [command, ...args] = posix ? [box.path("node_modules/.bin/toolloop")] : ["cmd", "/c", "npx", "toolloop"];
    assert.match((await box.exits(0, [...args, "demo"], { command, env: NO_KEY })).stdout, DEMO_ENDING);

    box.write("use.ts", PROGRAM);
    box.replies([use("double", { n: 21 })]);
    await box.exits(0, tsc("use.ts"), { command: "node" });
    const runs = [
      ["node", "use.js"],
      [Deno.execPath(), "run", "-A", "--check", "use.ts"],
      [join(ROOT, "node_modules/bun/bin/bun.exe"), "use.ts"],
    ];
    for (const [command, ...args] of runs) {
      assert.equal((await box.exits(0, args, { command })).stdout.trim(), ANSWER);
      assert.deepEqual(box.api.requests.splice(0).at(-1).texts, ["42"]);
    }
  });
}

scenario("the binary runs the demo alone in an empty folder, with an empty PATH", async (box) => {
  const command = box.path(basename(binary())), hidden = join(ROOT, "build/node_modules.hidden");
  copyFileSync(binary(), command);
  // A bundler can leave in the path of a package, which would go unseen while that package is still there.
  if (posix) renameSync(join(ROOT, "node_modules"), hidden);
  try {
    assert.match((await box.exits(0, ["demo"], { command, env: { ...NO_KEY, PATH: "" } })).stdout, DEMO_ENDING);
  } finally {
    if (posix) renameSync(hidden, join(ROOT, "node_modules"));
  }
});

test("deno compile embeds under 10 MB", { skip: process.platform !== "linux" }, () => {
  // Deno itself stands in for the runtime that it would download. The output does not run, but it holds the same files.
  const output = join(ROOT, "build/deno/toolloop"), env = { ...process.env, DENORT_BIN: Deno.execPath() };
  execSync("deno task compile", { cwd: ROOT, env, stdio: "pipe" });
  const embedded = statSync(output).size - statSync(Deno.execPath()).size;
  Deno.removeSync(output);
  assert.ok(embedded > 1e6 && embedded < 10e6, `It embeds ${embedded} bytes`);
});
