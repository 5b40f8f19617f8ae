// A flag, and the type that a table of them gives to the command that gets them.
import { type Command, InvalidArgumentError, Option } from "commander";
import { type Kind, wholeNumber } from "../core/base/kinds.ts";

export interface Flag<T> {
  /** Such as `-m, --model <name>`. */
  usage: string;
  about: string;
  /** Its heading in the help. */
  group?: string;
  /** `text` is null for a flag that has no value. */
  read(text: string, earlier: T | undefined): T;
  /** Other flags that set the same thing. */
  also?: Flag<T>[];
}

export type FlagTable = Record<string, Flag<unknown>>;

/** One flag as it was typed, to repeat in a printed command. */
export interface Typed {
  name: string;
  words: string[];
}

export type FlagsOf<Table> =
  & { [Name in keyof Table]?: Table[Name] extends Flag<infer T> ? T : never }
  & { typed: Typed[] };

export const refuseValue = (problem: string): InvalidArgumentError => new InvalidArgumentError(`It ${problem}.`);

export function checked<T>(kind: Kind<T>, value: unknown): T {
  const problem = kind.problemWith(value);
  if (problem) throw refuseValue(problem.text);
  return value as T;
}

export const numberIn = (text: string): number => text.trim() ? Number(text) : NaN;

export const toggle = (usage: string, about: string): Flag<boolean> => ({ usage, about, read: () => true });

export const text = (usage: string, about: string): Flag<string> => ({ usage, about, read: (given) => given });

export const count = (usage: string, about: string, least = 1): Flag<number> => (
  { usage, about, read: (given) => checked(wholeNumber(least), numberIn(given)) }
);

export const list = (usage: string, about: string): Flag<string[]> => (
  { usage, about: `${about} (repeatable)`, read: (given, earlier = []) => [...earlier, given] }
);

/** Each is a name and a value, parted by the first match of `separator`. */
export function pairs(usage: string, about: string, separator = /=/): Flag<Record<string, string>> {
  return {
    usage,
    about: `${about} (repeatable)`,
    read(given, earlier) {
      const found = separator.exec(given);
      if (!found?.index) throw refuseValue(`must be ${usage.split(/[<>]/)[1]}`);
      return { ...earlier, [given.slice(0, found.index)]: given.slice(found.index + found[0].length) };
    },
  };
}

export function under<Table extends FlagTable>(group: string, table: Table): Table {
  return Object.fromEntries(Object.entries(table).map(([name, flag]) => [name, { ...flag, group }])) as Table;
}

/** Has `command` put each of these flags into `given` as it meets them. */
export function addFlags(command: Command, table: FlagTable, given: FlagsOf<FlagTable>): void {
  for (const [name, flag] of Object.entries(table)) {
    for (const { usage, about, read } of [flag, ...flag.also ?? []]) {
      const option = new Option(usage, about).helpGroup(flag.group ?? "Options:");
      command.addOption(option.argParser((value) => {
        const words = [option.long!, ...typeof value === "string" ? [value] : []];
        given.typed.push({ name, words });
        return given[name] = read(value, given[name]);
      }));
    }
  }
}
