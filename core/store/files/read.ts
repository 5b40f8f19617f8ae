import type { Buffer } from "node:buffer";
import { sha256 } from "../../base/hash.ts";
import { ToolloopError, usageError } from "../../base/outcome.ts";
import { Body } from "../../loop/body.ts";
import { type Entry, type EntryOf, JOURNAL_VERSION } from "../../loop/events.ts";
import { causeOf, codeOf } from "../../system/files.ts";
import { linesOf } from "../../system/lines.ts";

const damaged = (where: string, how: string): ToolloopError =>
  new ToolloopError("failed", `${where} is damaged: ${how}. Restore it from a copy; it has not been changed.`);

/** A journal's entries, less a torn last line. */
export function* readJournal(file: string): Generator<Entry> {
  try {
    for (const { text, number, torn } of linesOf(file)) {
      if (torn) return;
      const entry = parseEntry(text);
      if (number === 1) checkHeader(file, entry);
      if (!entry) throw damaged(`${file}:${number}`, "this line is not an event");
      yield entry;
    }
  } catch (error) {
    throw codeOf(error) ? usageError(`Cannot read ${file}: ${causeOf(error)}`) : error;
  }
}

export function parseEntry(line: string): Entry | undefined {
  try {
    const entry = JSON.parse(line);
    return typeof entry.type === "string" && typeof entry.at === "number" ? entry : undefined;
  } catch {
    return undefined;
  }
}

function checkHeader(file: string, entry: Entry | undefined): void {
  // The id goes into file names, and a journal may come from anywhere.
  if (entry?.type !== "session" || !/^[\w-]+$/.test(entry.id)) {
    throw usageError(`${file} is not a toolloop journal. They are in logs/sessions/.`);
  }
  if (entry.version > JOURNAL_VERSION) {
    throw usageError(`${file} has format version ${entry.version}, from a newer toolloop. Upgrade to read it.`);
  }
}

/** The exact body of a cycle's request, checked against its hash. With no `attempt`, the last. */
export function requestBody(entries: Iterable<Entry>, cycle: number, attempt?: number): Buffer | undefined {
  const body = new Body();
  let found: EntryOf<"request"> | undefined;
  for (const entry of entries) {
    if (entry.type !== "request") continue;
    if (entry.cycle === cycle && entry.attempt === (attempt ?? entry.attempt)) found = entry;
    else if (found) break;
    body.apply(entry.body);
  }
  if (found && sha256(body.bytes) !== found.body.sha256) {
    throw damaged(`The record of cycle ${found.cycle}`, "its request does not match its hash");
  }
  return found && body.bytes;
}
