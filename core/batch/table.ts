// A CSV, TSV or JSON Lines file as records of text, exactly as typed.
import { CsvError, parse } from "csv-parse/sync";
import type { Node } from "jsonc-parser";
import { usageError } from "../base/outcome.ts";
import { foldName } from "../base/text.ts";
import { parseJsonc } from "../system/files.ts";

/** How far down a header is looked for, below a title. */
const HEADER_WITHIN = 30;

export type Pair = [name: string, value: string];

export interface Fields {
  line: number;
  /** Names and values, as they stand in the file. */
  pairs: Pair[];
  delimiter?: string;
}

export function* readTable(text: string, file: string, needed: string[]): Generator<Fields> {
  const unix = text.replace(/\r\n?/g, "\n");
  const lines = unix.startsWith("```") ? unix.replace(/^.*|```\s*$/g, "") : unix; // pasted with its Markdown fence
  if (/^\s*\[\s*\{/.test(lines)) {
    throw usageError(`${file}:1: this is one JSON list. Write one object on each line: jq -c '.[]' does that.`);
  }
  yield* /\.(jsonl|ndjson)$/i.test(file) || /^\s*\{\s*"/.test(lines)
    ? jsonLines(lines, file)
    : delimited(lines, file, needed);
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
    yield { line: index + 1, pairs };
  }
}

interface Dialect {
  delimiter: string;
  /** A space follows each delimiter, and is no part of the value. */
  ltrim: boolean;
}

interface Cells {
  line: number;
  cells: string[];
}

const DIALECTS: Dialect[] = [
  ...[",", "\t", ";", "|"].map((delimiter) => ({ delimiter, ltrim: false })),
  ...[",", ";", "|"].map((delimiter) => ({ delimiter, ltrim: true })),
];

/** The rows that are not blank. With `to_line` it is only a trial, and gives what it could read. */
function cellsOf(text: string, { delimiter, ltrim }: Dialect, to_line?: number): Cells[] {
  const rows: Cells[] = [];
  const lenient = { relax_column_count: true, relax_quotes: true };
  let line = 1;
  const on_record = (cells: string[], { lines }: { lines: number }) => {
    if (cells.some((cell) => cell.trim())) rows.push({ line, cells });
    line = lines + 1;
    return null;
  };
  try {
    parse(text, { delimiter, ltrim, record_delimiter: "\n", ...lenient, to_line, on_record });
  } catch (error) {
    if (!to_line) throw error instanceof CsvError ? Object.assign(error, { line }) : error;
  }
  return rows;
}

/**
 * The header is the first row that has the needed fields, in the dialect that gives it most columns. Read in a wrong
 * dialect, a later line inside a cell can look like a wider one. With no such row, the nearest is for the message.
 */
function findHeader(text: string, needed: string[]): Cells & Dialect | undefined {
  const start = text.slice(0, 2 ** 20);
  const candidates = DIALECTS.flatMap((dialect) =>
    cellsOf(start, dialect, HEADER_WITHIN).map((row) => {
      const names = row.cells.map(foldName).filter(Boolean);
      const found = needed.filter((name) => names.includes(foldName(name))).length;
      const spaces = row.cells.slice(1).filter((cell) => cell.startsWith(" ")).length;
      return { ...row, ...dialect, found, width: names.length, spaces };
    })
  );
  const whole = candidates.filter(({ found }) => found && found === needed.length);
  if (whole.length) return whole.sort((a, b) => a.line - b.line || b.width - a.width || a.spaces - b.spaces)[0];
  return candidates.sort((a, b) => b.found - a.found || b.width - a.width || a.line - b.line)[0];
}

/** Run as a job, a spreadsheet's sum of all the amounts would be taken for one more of them. */
const isTotal = (cells: string[], width: number): boolean =>
  /^(grand |sub)?(totals?|sum):?$/i.test(cells.find((cell) => cell.trim())!.trim()) &&
  cells.filter((cell) => cell.trim()).length < width;

function* delimited(text: string, file: string, needed: string[]): Generator<Fields> {
  const header = findHeader(text, needed);
  if (!header) return;
  const names = header.cells.map((cell) => cell.trim());
  const folded = names.map(foldName);
  const missing = needed.find((name) => !folded.includes(foldName(name)));
  if (missing) {
    throw usageError(
      `${file}:${header.line}: there is no column "${missing}". The columns are: ${names.filter(Boolean).join(", ")}.`,
    );
  }
  let rows;
  try {
    rows = cellsOf(text, header);
  } catch (error) {
    if (!(error instanceof CsvError)) throw error;
    throw usageError(
      `${file}:${error.line}: a quote that opens in this row never closes. Write a quote inside a value as "".`,
    );
  }
  for (const { line, cells } of rows) {
    // With one column, a value that is the same as its name is far likelier to be a row.
    const isHeader = folded.length > 1 && folded.every((name, at) => name === foldName(cells[at] ?? ""));
    if (line <= header.line || isHeader) continue;
    if (isTotal(cells, names.filter(Boolean).length)) {
      throw usageError(
        `${file}:${line}: this row looks like a total. Remove it or, if it is a job, fill in its cells.`,
      );
    }
    if (cells.slice(names.length).some((cell) => cell.trim())) {
      const fix = `Put quotes around a value that has ${JSON.stringify(header.delimiter)} in it`;
      throw usageError(
        `${file}:${line}: this row has ${cells.length} values, and the header has ${names.length}. ${fix}.`,
      );
    }
    const pairs = cells.flatMap((cell, at): Pair[] => names[at] ? [[names[at], cell]] : []);
    yield { line, pairs, delimiter: header.delimiter };
  }
}
