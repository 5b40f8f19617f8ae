import { execSync } from "node:child_process";
import { readdirSync, statSync } from "node:fs";
import { join } from "node:path";
import process from "node:process";
import { fileURLToPath } from "node:url";

export const ROOT = fileURLToPath(new URL("../..", import.meta.url));

export const sourceFiles = () => [
  "main.ts",
  "mod.ts",
  "testing.ts",
  ...["cli", "core", "demo", "mcp-servers"].flatMap((folder) =>
    readdirSync(join(ROOT, folder), { recursive: true }).filter((name) => name.endsWith(".ts"))
      .map((name) => join(folder, name).replaceAll("\\", "/"))
  ),
];

let checked;

/** The built binary, built first if any source is newer. */
export function binary() {
  if (checked) return checked;
  const file = join(ROOT, "build", process.platform === "win32" ? "toolloop.exe" : "toolloop");
  const builtAt = statSync(file, { throwIfNoEntry: false })?.mtimeMs ?? 0;
  if (
    [...sourceFiles(), "package.json", "bench/toolloop.order"].some((name) =>
      statSync(join(ROOT, name)).mtimeMs > builtAt
    )
  ) {
    execSync("npm run --silent build", { cwd: ROOT, stdio: "pipe" });
  }
  return checked = file;
}

/** The command under test. TEST_RUNTIME=deno or node runs the same source there, in place of the Bun binary. */
export function program() {
  const runtime = process.env.TEST_RUNTIME;
  if (runtime === "deno") return [Deno.execPath(), "run", "-A", join(ROOT, "main.ts")];
  return runtime === "node" ? ["node", join(ROOT, "dist/main.js")] : [binary()];
}

/** The config entry for one of the protocol's reference servers. */
export const referenceServer = (name, ...args) => ({
  command: "node",
  args: [join(ROOT, `node_modules/@modelcontextprotocol/server-${name}/dist/index.js`), ...args],
});

// Test files run side by side, so `npm test` builds first.
if (import.meta.main) binary();
