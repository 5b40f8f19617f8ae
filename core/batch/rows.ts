// The rows of a batch, each with its id and its prompt. All are checked before any is run.
import { statSync } from "node:fs";
import { sha256 } from "../base/hash.ts";
import { usageError } from "../base/outcome.ts";
import { readText } from "../system/files.ts";
import { foldName, readTable } from "./table.ts";

const MAX_FILE_BYTES = 256 * 2 ** 20;
const PLACEHOLDER = /\{\{\s*([^{}]+?)\s*\}\}/g;

export interface Row {
  id: string;
  line: number;
  /** Of its values, whatever the order of the columns. */
  hash: string;
  prompt: string;
}

export function readRows(file: string, template: string, idField?: string): Row[] {
  const fields = [...template.matchAll(PLACEHOLDER)].map(([, name]) => name);
  if (!fields.length) {
    throw usageError('The template names no field. Write one as {{field}}, as in "Triage this: {{text}}".');
  }
  if ((statSync(file, { throwIfNoEntry: false })?.size ?? 0) > MAX_FILE_BYTES) {
    throw usageError(`${file} is over 256 MiB. Split it.`);
  }
  const rows = new Map<string, Row>();
  for (const { line, values } of readTable(readText(file), file, [...fields, ...idField ? [idField] : []])) {
    const refuse = (problem: string) => usageError(`${file}:${line}: ${problem}`);
    const valueOf = (name: string): string => {
      const value = values.get(foldName(name));
      if (value !== undefined) return value;
      throw refuse(
        values.has(foldName(name))
          ? `two fields are named "${name}". Rename one.`
          : `this row has no "${name}". Add it, or remove the row.`,
      );
    };
    const filled = [...values].filter(([, value]) => value).sort(([a], [b]) => a < b ? -1 : 1);
    const hash = sha256(JSON.stringify(filled)).slice(0, 16);
    const id = idField ? valueOf(idField).trim() : hash;
    const prompt = template.replace(PLACEHOLDER, (_, name) => valueOf(name));
    if (!id) throw refuse(`this row's "${idField}" is empty. Give every row an id.`);
    if (!prompt.trim()) throw refuse("this row makes an empty prompt. Fill it in, or remove it.");
    const twin = rows.get(id)?.line;
    if (twin && idField) {
      throw refuse(`the id "${id}" is a duplicate of the one on line ${twin}. Give each row its own.`);
    }
    if (twin) throw refuse(`this row is a duplicate of line ${twin}. Remove it, or tell them apart with --id-field.`);
    rows.set(id, { id, line, hash, prompt });
  }
  if (!rows.size) throw usageError(`${file} has no rows.`);
  return [...rows.values()];
}
