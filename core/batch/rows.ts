// The rows of a batch, each with its id and its variables. All are checked before any is run.
import { statSync } from "node:fs";
import { sha256 } from "../base/hash.ts";
import { isObject, isString } from "../base/json.ts";
import { usageError } from "../base/outcome.ts";
import { foldName } from "../base/text.ts";
import type { Vars } from "../loop/toolset.ts";
import { readText } from "../system/files.ts";
import type { Task } from "./ledger.ts";
import { type Pair, readTable } from "./table.ts";

const MAX_FILE_BYTES = 256 * 2 ** 20;

export interface Row extends Task {
  /** `FILE:LINE`, for messages. */
  place: string;
  vars: Vars;
  pairs: Pair[];
}

export interface RowSpec {
  /** The variables that the job reads from each row. */
  fields: { name: string; optional: boolean }[];
  idField?: string;
}

export interface Rows {
  rows: Row[];
  delimiter?: string;
}

/** The same, whatever the order of the columns or the spelling of their names. Stored ids are made from it. */
export function hashOfPairs(pairs: Pair[]): string {
  const filled = pairs.filter(([, value]) => value).map(([name, value]) => [foldName(name), value]);
  return sha256(JSON.stringify(filled.sort(([a], [b]) => a < b ? -1 : 1))).slice(0, 16);
}

function valueIn(pairs: Pair[], name: string, place: string, optional = false): string | undefined {
  const exact = pairs.filter(([given]) => given === name);
  const found = exact.length ? exact : pairs.filter(([given]) => foldName(given) === foldName(name));
  if (found.length > 1) throw usageError(`${place}: two fields are named "${name}". Rename one.`);
  if (!found.length && !optional) throw usageError(`${place}: this row has no "${name}". Add it, or remove the row.`);
  return found[0]?.[1];
}

/** Only the fields that the job uses make a row what it is, so that a spreadsheet may rewrite the others. */
function identify(given: Iterable<{ place: string; pairs: Pair[]; vars?: Vars }>, { fields, idField }: RowSpec): Row[] {
  const rows: Row[] = [];
  const twins = new Map<string, Row[]>();
  const wholes = new Map<string, string>();
  for (const { place, pairs, vars } of given) {
    const used = fields.flatMap(({ name, optional }): Pair[] => {
      const value = valueIn(pairs, name, place, optional);
      return value === undefined ? [] : [[name, value]];
    });
    const hash = hashOfPairs(used);
    const name = idField ? valueIn(pairs, idField, place)!.trim() : hash;
    if (!name) throw usageError(`${place}: this row's "${idField}" is empty. Give every row an id.`);
    const earlier = twins.get(name) ?? [];
    if (earlier.length && idField) {
      throw usageError(
        `${place}: the id "${name}" is a duplicate of the one on ${lineOf(earlier[0].place)}. Give each row its own.`,
      );
    }
    if (earlier.length) {
      if (earlier.length === 1) wholes.set(hashOfPairs(earlier[0].pairs), earlier[0].place);
      const twin = wholes.get(hashOfPairs(pairs));
      if (twin) {
        throw usageError(
          `${place}: this row is a duplicate of ${
            lineOf(twin)
          }. Remove it, or tell them apart with the idField option.`,
        );
      }
      wholes.set(hashOfPairs(pairs), place);
    }
    const row = {
      id: earlier.length ? `${name}-${earlier.length + 1}` : name,
      hash,
      place,
      pairs,
      vars: { ...Object.fromEntries(used), ...vars },
    };
    earlier.push(row);
    twins.set(name, earlier);
    rows.push(row);
  }
  return rows;
}

const lineOf = (place: string): string => place.replace(/^.*:(?=\d+$)/, "line ").replace(/^Row/, "row");

export function readRows(file: string, spec: RowSpec): Rows {
  if ((statSync(file, { throwIfNoEntry: false })?.size ?? 0) > MAX_FILE_BYTES) {
    throw usageError(`${file} is over 256 MiB. Split it.`);
  }
  const needed = [
    ...spec.fields.filter(({ optional }) => !optional).map(({ name }) => name),
    ...spec.idField ? [spec.idField] : [],
  ];
  const records = [...readTable(readText(file), file, needed)];
  if (!records.length) throw usageError(`${file} has no rows.`);
  const rows = identify(records.map(({ line, pairs }) => ({ place: `${file}:${line}`, pairs })), spec);
  return { rows, delimiter: records[0].delimiter };
}

/** The caller's own objects. Function tools get all that is in them. */
export function rowsFrom(items: Iterable<Vars>, spec: RowSpec): Rows {
  const textOfValue = (value: unknown) => isString(value) ? value : JSON.stringify(value ?? undefined) ?? "";
  const records = [...items].map((item, at) => {
    if (!isObject(item)) throw usageError(`Row ${at + 1} must be an object of variables, such as { text: "…" }.`);
    const pairs = Object.entries(item).map(([name, value]): Pair => [name, textOfValue(value)]);
    const vars = pairs.map((
      [name, text],
    ) => [name, ["number", "boolean"].includes(typeof item[name]) ? item[name] : text]);
    return { place: `Row ${at + 1}`, pairs, vars: Object.fromEntries(vars) };
  });
  return { rows: identify(records, spec) };
}
