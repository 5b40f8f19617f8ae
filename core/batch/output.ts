// A batch's output file: JSON Lines, or CSV for a spreadsheet.
import { stringify } from "csv-stringify/sync";
import {
  closeSync,
  fsyncSync,
  lstatSync,
  openSync,
  readlinkSync,
  renameSync,
  rmSync,
  statSync,
  writeFileSync,
} from "node:fs";
import { dirname, resolve } from "node:path";
import { fieldsOf } from "../base/json.ts";
import { endingOf, ToolloopError, usageError } from "../base/outcome.ts";
import { foldName } from "../base/text.ts";
import type { Result } from "../loop/result.ts";
import { causeOf } from "../system/files.ts";
import type { Pair } from "./table.ts";

const FLUSH_CHARS = 65_536;

const statsOf = (file: string) => statSync(file, { throwIfNoEntry: false });

/** Refuses an output that would destroy something, or that could not be resumed. */
export function checkOutput(output: string, input: string | undefined): void {
  const source = input === undefined ? undefined : statsOf(input);
  const isInput = (file: string) =>
    source !== undefined && statsOf(file)?.ino === source.ino && statsOf(file)?.dev === source.dev;
  if (isInput(output) || isInput(`${output}.state`)) {
    throw usageError(`Writing ${output} would destroy the input. Choose another output.`);
  }
  if (statsOf(output)?.isDirectory() || /^\/(dev|proc)\/(?!shm\/)/.test(resolve(output))) {
    throw usageError(`${output} cannot be the output, as the batch keeps its state beside that. Name a file.`);
  }
  if (/\.(xlsx?|ods|numbers)$/i.test(output)) {
    throw usageError(`${output} cannot be written as a workbook. Name a .csv file, which Excel opens.`);
  }
  if (statsOf(output)?.size && !statsOf(`${output}.state`)?.size) {
    throw usageError(`${output} exists, with no ${output}.state to say what it has done. Choose another output.`);
  }
}

export interface OutputLine {
  id: string;
  /** Absent for a row that has left the input. */
  pairs?: Pair[];
  result: Result;
}

function* jsonLinesOf(lines: Iterable<OutputLine>): Generator<string> {
  for (const { id, result } of lines) yield `${JSON.stringify({ id, ...result })}\n`;
}

interface Layout {
  columns: string[];
  /** The keys of the answer's schema. */
  fields: string[];
  delimiter: string;
  idField?: string;
}

function* csvOf(lines: Iterable<OutputLine>, { columns, fields, delimiter, idField }: Layout): Generator<string> {
  // A negative amount is a number to a spreadsheet, and must not be marked as text as a formula is.
  const string = (value: string) => ({ value, escape_formulas: !/^-[\d.,]+$/.test(value) });
  // Where lists take semicolons, numbers take commas, and 2.5 would be read as the 2nd of May.
  const number = (value: number) => string(delimiter === ";" ? String(value).replace(".", ",") : String(value));
  const cast = { boolean: String, string, number };
  const record = (cells: unknown[], bom = false) =>
    stringify([cells], { delimiter, record_delimiter: "windows", quoted_match: /[\r\n,;\t]/, cast, bom });
  const header = [...columns];
  for (const name of [...fields.length ? fields : ["result"], "outcome", "error", "cost_usd", "session_id"]) {
    let free = name;
    for (let count = 2; header.some((taken) => foldName(taken) === foldName(free)); count++) free = `${name}_${count}`;
    header.push(free);
  }
  yield record(header, true); // without the mark, Excel does not read it as UTF-8
  for (const { id, pairs, result } of lines) {
    const given = new Map(
      pairs ?? columns.filter((name) => idField && foldName(name) === foldName(idField)).map((name) => [name, id]),
    );
    const answer = fields.length ? fields.map((name) => fieldsOf(result.structured_output)[name]) : [result.result];
    const { error, total_cost_usd, session_id } = result;
    yield record([
      ...columns.map((name) => given.get(name)),
      ...answer,
      endingOf(result),
      error,
      total_cost_usd,
      session_id,
    ]);
  }
}

export function textOfOutput(output: string, lines: Iterable<OutputLine>, layout: Layout): Iterable<string> {
  if (/\.tsv$/i.test(output)) return csvOf(lines, { ...layout, delimiter: "\t" });
  // Whoever saved the input with semicolons has a spreadsheet that expects them.
  return /\.csv$/i.test(output)
    ? csvOf(lines, { ...layout, delimiter: layout.delimiter === ";" ? ";" : "," })
    : jsonLinesOf(lines);
}

/** Where a link leads, even to a file that is not there yet. */
function followed(file: string): string {
  return lstatSync(file, { throwIfNoEntry: false })?.isSymbolicLink()
    ? followed(resolve(dirname(file), readlinkSync(file)))
    : file;
}

/** A file is replaced in one step. A link keeps leading to it, and a FIFO is written to as it is. */
export function writeOutput(output: string, pieces: Iterable<string>): void {
  const existing = statsOf(output);
  const target = followed(output);
  const draft = !existing || existing.isFile() ? `${target}.${crypto.randomUUID()}.tmp` : undefined;
  try {
    const fd = draft ? openSync(draft, "wx", existing?.mode ?? 0o600) : openSync(output, "w");
    try {
      let text = "";
      for (const piece of pieces) {
        if ((text += piece).length < FLUSH_CHARS) continue;
        writeFileSync(fd, text);
        text = "";
      }
      writeFileSync(fd, text);
      if (draft) fsyncSync(fd);
    } finally {
      closeSync(fd);
    }
    if (draft) renameSync(draft, target);
  } catch (error) {
    if (draft) rmSync(draft, { force: true });
    throw new ToolloopError("failed", `Cannot write ${output}: ${causeOf(error)} Then run the same command again.`);
  }
}
