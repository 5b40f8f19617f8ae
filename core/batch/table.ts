// A CSV, TSV or JSON Lines file as records of text, exactly as typed.
import { CsvError, parse } from "csv-parse/sync";
import type { Node } from "jsonc-parser";
import { usageError } from "../agent/outcome.ts";
import { parseJsonc } from "../files.ts";

const DELIMITERS = [",", "\t", ";", "|"];
/** How far down a header is looked for, below a title. */
const HEADER_WITHIN = 30;

type Pair = [name: string, value: string];

export interface Fields {
  line: number;
  /** By folded name. Undefined marks a name that two fields share. */
  values: Map<string, string | undefined>;
}

/** "Ticket ID", "ticket_id" and " ticket-id" are one name. */
export const foldName = (name: string): string => name.normalize().trim().toLowerCase().replace(/[\s_-]+/g, "_");

export function* readTable(text: string, file: string, needed: string[]): Generator<Fields> {
  const lines = text.replace(/\r\n?/g, "\n");
  if (/^\s*\[\s*\{/.test(lines)) {
    throw usageError(`${file}:1: this is one JSON list. Write one object on each line: jq -c '.[]' does that.`);
  }
  yield* /\.(jsonl|ndjson)$/i.test(file) || /^\s*\{\s*"/.test(lines)
    ? jsonLines(lines, file)
    : delimited(lines, file, needed);
}

function fieldsOf(line: number, pairs: Pair[]): Fields {
  const values: Fields["values"] = new Map();
  for (const [name, value] of pairs) values.set(foldName(name), values.has(foldName(name)) ? undefined : value);
  return { line, values };
}

/** A number keeps its own spelling: 1.50 stays 1.50, and a long id keeps every digit. */
function asTyped({ type, value, offset, length }: Node, source: string): string {
  if (type === "string") return value;
  return type === "null" ? "" : source.slice(offset, offset + length);
}

function* jsonLines(text: string, file: string): Generator<Fields> {
  for (const [index, line] of text.split("\n").entries()) {
    if (!line.trim()) continue;
    const tree = parseJsonc(line, file, index + 1);
    if (tree.type !== "object") throw usageError(`${file}:${index + 1}: each line must be a JSON object.`);
    const pairs = tree.children!.map(({ children: [name, value] = [] }): Pair => [name.value, asTyped(value, line)]);
    yield fieldsOf(index + 1, pairs);
  }
}

function cellsOf(text: string, delimiter: string, to?: number): { line: number; cells: string[] }[] {
  const rows: { line: number; cells: string[] }[] = [];
  let line = 1;
  const on_record = (cells: string[], { lines }: { lines: number }) => {
    if (cells.some((cell) => cell.trim())) rows.push({ line, cells });
    line = lines + 1;
    return null;
  };
  try {
    parse(text, {
      delimiter,
      record_delimiter: "\n",
      relax_column_count: true,
      relax_quotes: true,
      to_line: to,
      on_record,
    });
  } catch (error) {
    if (!to) throw error instanceof CsvError ? Object.assign(error, { line }) : error;
  }
  return rows;
}

/** The header is the row that names the most of the needed fields, under the delimiter that gives it most columns. */
function findHeader(text: string, needed: string[]): { delimiter: string; line: number; cells: string[] } | undefined {
  const start = text.slice(0, 2 ** 20);
  const candidates = DELIMITERS.flatMap((delimiter) =>
    cellsOf(start, delimiter, HEADER_WITHIN).map((row) => {
      const names = row.cells.map(foldName).filter(Boolean);
      return {
        ...row,
        delimiter,
        found: needed.filter((name) => names.includes(foldName(name))).length,
        width: names.length,
      };
    })
  );
  return candidates.sort((a, b) => b.found - a.found || b.width - a.width || a.line - b.line)[0];
}

function* delimited(text: string, file: string, needed: string[]): Generator<Fields> {
  const header = findHeader(text, needed);
  if (!header) return;
  const names = header.cells.map((cell) => cell.trim()), folded = names.map(foldName);
  const missing = needed.find((name) => !folded.includes(foldName(name)));
  if (missing) {
    throw usageError(
      `${file}:${header.line}: there is no column "${missing}". The columns are: ${names.filter(Boolean).join(", ")}.`,
    );
  }
  let rows;
  try {
    rows = cellsOf(text, header.delimiter);
  } catch (error) {
    if (!(error instanceof CsvError)) throw error;
    throw usageError(
      `${file}:${error.line}: a quote that opens in this row never closes. Write a quote inside a value as "".`,
    );
  }
  for (const { line, cells } of rows) {
    const isHeader = folded.every((name, at) => name === foldName(cells[at] ?? ""));
    if (line <= header.line || isHeader) continue;
    if (cells.slice(names.length).some((cell) => cell.trim())) {
      const fix = `Put quotes around a value that has ${JSON.stringify(header.delimiter)} in it`;
      throw usageError(
        `${file}:${line}: this row has ${cells.length} values, and the header has ${names.length}. ${fix}.`,
      );
    }
    yield fieldsOf(line, cells.flatMap((cell, at): Pair[] => names[at] ? [[names[at], cell]] : []));
  }
}
