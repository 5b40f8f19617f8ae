import envPaths from "env-paths";
import { mkdirSync, renameSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import process from "node:process";

/** A file in the user's own config, data or cache folder for toolloop. */
export function userFile(folder: "config" | "data" | "cache", ...names: string[]): string {
  return join(envPaths("toolloop", { suffix: "" })[folder], ...names);
}

/** Replaces a file in one step, readable by its owner alone. */
export function writePrivate(file: string, content: string): void {
  mkdirSync(dirname(file), { recursive: true, mode: 0o700 });
  const draft = `${file}.${process.pid}.tmp`;
  writeFileSync(draft, content, { mode: 0o600 });
  renameSync(draft, file);
}

/** A home that is read-only costs only speed. */
export function writeCache(file: string, content: string): void {
  try {
    writePrivate(file, content);
  } catch { /* it is worked out again next time */ }
}
