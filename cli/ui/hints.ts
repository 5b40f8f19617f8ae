// Whole commands that a person can paste to go on.
import { realpathSync } from "node:fs";
import process from "node:process";
import type { Agent } from "../../core/agent.ts";
import { MASK, type Scrub } from "../../core/base/secrets.ts";
import { type SettingName, SETTINGS } from "../../core/definition.ts";
import { installedCommand, selfCommand } from "../../core/system/self.ts";
import { printable } from "../../core/views/format.ts";
import type { Typed } from "../flag.ts";

function quote(word: string): string {
  if (/^[\w@+=:,./-]+$/.test(word)) return word;
  return process.platform === "win32" ? `"${word.replaceAll('"', '\\"')}"` : `'${word.replaceAll("'", `'\\''`)}'`;
}

/** A secret that the shell took from a variable goes back into that variable. Any other is masked. */
function quoteSafely(word: string, scrub: Scrub): string {
  if (scrub(word) === word) return quote(word);
  const holders = Object.entries(process.env as Record<string, string>)
    .filter(([, value]) => word.includes(value) && scrub(value) !== value)
    .sort(([, a], [, b]) => b.length - a.length);
  if (!holders.length || process.platform === "win32") return quote(scrub(word));
  const [[name, value]] = holders;
  return word.split(value).map((part) => part && quoteSafely(part, scrub)).join(`"$${name}"`);
}

function invocation(): string[] {
  const self = selfCommand();
  const installed = installedCommand();
  return installed && realpathSync(installed) === realpathSync(self.at(-1)!) ? ["toolloop"] : self;
}

export function commandLine({ wiring }: Agent, ...words: string[]): string {
  const line = printable([...invocation(), ...words].map((word) => quoteSafely(word, wiring.tools.scrub)).join(" "));
  return line.includes(MASK) ? `${line}\n  (Type the real value in place of ${MASK}.)` : line;
}

const DECIDING = ["approve", "reject", "call", "edit", "row", "listing"];

/** The flags that were typed, less any decision and those that `isDropped` names. */
export const typedFlags = (
  { typed }: { typed: Typed[] },
  isDropped: (name: string) => boolean = () => false,
): string[] => typed.filter(({ name }) => !DECIDING.includes(name) && !isDropped(name)).flatMap(({ words }) => words);

/** The flags that a command must give again to go on with a conversation. The record keeps the others. */
export const flagsToResume = (flags: { typed: Typed[] }): string[] =>
  typedFlags(flags, (name) =>
    ["continue", "resume", "key", "vars", "attach", "output", "by"].includes(name) ||
    SETTINGS[name as SettingName]?.scope === "conversation");

/** The flags that say where the record is. */
export const recordFlags = (flags: { typed: Typed[] }): string[] =>
  typedFlags(flags, (name) => !["agent", "logDir", "store"].includes(name));
