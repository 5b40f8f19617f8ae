// How to start this same program again, whatever it is running on.
import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";
import process from "node:process";
import { fileURLToPath } from "node:url";

const { Deno, Bun } = globalThis as {
  Deno?: { build: { standalone?: boolean } };
  Bun?: { isStandaloneExecutable?: boolean };
};

export function selfCommand(): string[] {
  if (Deno?.build.standalone || Bun?.isStandaloneExecutable) return [process.execPath];
  const entry = fileURLToPath(new URL(`../../main${import.meta.url.slice(-3)}`, import.meta.url));
  // Left to itself, Bun would load the working folder's .env and run what its bunfig.toml names.
  const flags = Deno
    ? ["run", "-A"]
    : Bun
    ? ["--no-env-file", `--config=${process.platform === "win32" ? "NUL" : "/dev/null"}`]
    : [];
  return [process.execPath, ...flags, entry];
}

/** The toolloop on the PATH, if there is one. */
export const installedCommand = (): string | undefined =>
  (process.env.PATH ?? "").split(delimiter).map((folder) => join(folder, "toolloop")).find(existsSync);
