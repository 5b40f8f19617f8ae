// Whole commands that a person can paste to go on.
import { existsSync, realpathSync } from "node:fs";
import { delimiter, join } from "node:path";
import process from "node:process";
import { selfCommand } from "../../core/system/self.ts";
import { printable } from "../../core/views/format.ts";
import type { JobFlags } from "../flags.ts";

function quote(word: string): string {
  if (/^[\w@+=:,./-]+$/.test(word)) return word;
  return process.platform === "win32" ? `"${word.replaceAll('"', '\\"')}"` : `'${word.replaceAll("'", `'\\''`)}'`;
}

function invocation(): string[] {
  const self = selfCommand();
  const onPath = (process.env.PATH ?? "").split(delimiter).map((folder) => join(folder, "toolloop")).find(existsSync);
  return onPath && realpathSync(onPath) === realpathSync(self.at(-1)!) ? ["toolloop"] : self;
}

export const commandLine = (...words: string[]): string => printable([...invocation(), ...words].map(quote).join(" "));

/** The flags that the record does not keep, so a command that goes on must give them again. */
export const KEPT_FLAGS = [
  ...["mcpConfig", "stdio", "url", "cluster", "allow", "logDir", "prices"],
  ...["maxSteps", "maxBudgetUsd", "timeout", "toolTimeout", "maxRetries"],
] as (keyof JobFlags)[];

const DEFAULTS: Record<string, unknown> = { logDir: "logs", outputFormat: "text" };

/** The flags called `names`, as they would be typed. */
export function flagWords<Flags extends object>(flags: Flags, names: (keyof Flags & string)[]): string[] {
  return names.flatMap((name) => {
    const flag = `--${name.replace(/[A-Z]/g, (letter) => `-${letter.toLowerCase()}`)}`;
    const values = [flags[name] ?? []].flat().filter((value) => value !== DEFAULTS[name]);
    return values.flatMap((value) => [flag, String(value)]);
  });
}
