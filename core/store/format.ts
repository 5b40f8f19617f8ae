// A journal's lines as entries, whichever store they come from and whichever version wrote them.
import type { Buffer } from "node:buffer";
import { sha256 } from "../base/hash.ts";
import { fieldsOf, parseJson } from "../base/json.ts";
import { ToolloopError, usageError } from "../base/outcome.ts";
import { Body } from "../loop/body.ts";
import { type BodyDifference, type Entry, JOURNAL_VERSION } from "../loop/events.ts";
import { causeOf, codeOf } from "../system/files.ts";
import { linesOf } from "../system/lines.ts";

const damaged = (where: string, how: string): ToolloopError =>
  new ToolloopError("failed", `${where} is damaged: ${how}. Restore it from a copy; it has not been changed.`);

/**
 * The one migration. A journal of version 1 goes on with the events of version 2, so each event is known by its shape.
 * An old `end` has fewer totals, which are then worked out from the whole journal.
 */
function migrated(entry: Entry): Entry {
  if (entry.type === "decision" && !entry.how) return { ...entry, how: "unrecorded", by: "someone" };
  return entry;
}

export function parseEntry(line: string): Entry | undefined {
  const entry = fieldsOf(parseJson(line));
  return typeof entry.type === "string" && typeof entry.at === "number" ? migrated(entry as Entry) : undefined;
}

export function* entriesOf(lines: Iterable<string>, source: string): Generator<Entry> {
  let number = 0;
  for (const line of lines) {
    const entry = parseEntry(line.replace(/^\ufeff/, ""));
    if (++number === 1) checkHeader(source, entry);
    if (!entry) throw damaged(`${source}:${number}`, "this line is not an event");
    yield entry;
  }
}

function* wholeLines(file: string): Generator<string> {
  for (const { text, torn } of linesOf(file)) if (!torn) yield text;
}

/** A journal file's entries, less a torn last line. */
export function* readJournal(file: string): Generator<Entry> {
  try {
    yield* entriesOf(wholeLines(file), file);
  } catch (error) {
    throw codeOf(error) ? usageError(`Cannot read ${file}: ${causeOf(error)}`) : error;
  }
}

export const journalText = (entries: Iterable<Entry>): string =>
  [...entries].map((entry) => `${JSON.stringify(entry)}\n`).join("");

function checkHeader(source: string, entry: Entry | undefined): void {
  // The id goes into file names, and a journal may come from anywhere.
  if (entry?.type !== "session" || !/^[\w-]+$/.test(entry.id)) {
    throw usageError(`${source} is not a toolloop journal. They are in logs/sessions/.`);
  }
  if (entry.version > JOURNAL_VERSION) {
    throw usageError(`${source} has format version ${entry.version}, from a newer toolloop. Upgrade to read it.`);
  }
}

/** The exact body that a cycle's request had on the wire, checked against its hash. With no `attempt`, the last. */
export function requestBody(entries: Iterable<Entry>, cycle: number, attempt?: number): Buffer | undefined {
  const body = new Body();
  let found: BodyDifference | undefined;
  let rewritten: BodyDifference | undefined;
  for (const entry of entries) {
    if (entry.type === "response" && found) rewritten = entry.http.body;
    if (entry.type !== "request") continue;
    if (entry.cycle === cycle && entry.attempt === (attempt ?? entry.attempt)) {
      [found, rewritten] = [entry.body, undefined];
    } else if (found) break;
    body.apply(entry.body);
  }
  if (rewritten) body.apply(rewritten);
  if (found && sha256(body.bytes) !== (rewritten ?? found).sha256) {
    throw damaged(`The record of cycle ${cycle}`, "its request does not match its hash");
  }
  return found && body.bytes;
}
