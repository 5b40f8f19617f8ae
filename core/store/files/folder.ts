// The log folder. It may be the user's own, so only what toolloop creates there is made private.
import { closeSync, fstatSync, mkdirSync, openSync, readdirSync, readSync, statSync, writeFileSync } from "node:fs";
import { Buffer } from "node:buffer";
import { dirname, join } from "node:path";
import { usageError } from "../../base/outcome.ts";
import { codeOf } from "../../system/files.ts";

export const journalFile = (logDir: string, id: string): string => join(logDir, "sessions", `${id}.jsonl`);

export const pageFile = (logDir: string, id: string): string => join(logDir, "views", `${id}.html`);

export function makeLogFolder(logDir: string, subfolder: string): string {
  const folder = join(logDir, subfolder);
  if (statSync(folder, { throwIfNoEntry: false })?.isDirectory()) return folder;
  mkdirSync(dirname(logDir), { recursive: true });
  if (mkdirSync(logDir, { recursive: true, mode: 0o700 })) {
    writeFileSync(join(logDir, ".gitignore"), "*\n", { mode: 0o600 });
  }
  mkdirSync(folder, { recursive: true, mode: 0o700 });
  return folder;
}

export function namesIn(folder: string): string[] {
  try {
    return readdirSync(folder);
  } catch (error) {
    if (codeOf(error) === "ENOENT") return [];
    throw error;
  }
}

/** Up to `length` bytes from the start of a file or, when it is negative, from the end. */
export function peek(file: string, length: number): string {
  const fd = openSync(file, "r");
  try {
    const buffer = Buffer.allocUnsafe(Math.abs(length));
    const from = length < 0 ? Math.max(0, fstatSync(fd).size + length) : 0;
    return buffer.toString("utf8", 0, readSync(fd, buffer, 0, buffer.length, from));
  } finally {
    closeSync(fd);
  }
}

const isJournal = (file: string): boolean => peek(file, 24).startsWith('{"type":"session",');

export interface Stored {
  id: string;
  file: string;
  changedAt: number;
}

const idsIn = (logDir: string): string[] =>
  namesIn(join(logDir, "sessions")).filter((name) => name.endsWith(".jsonl")).map((name) => name.slice(0, -6));

/** The conversations in a log folder, most recently used first. */
export function* storedSessions(logDir: string): Generator<Stored> {
  const found = idsIn(logDir).flatMap((id) => {
    const file = journalFile(logDir, id), stats = statSync(file, { throwIfNoEntry: false });
    return stats?.isFile() ? [{ id, file, changedAt: stats.mtimeMs }] : [];
  });
  for (const stored of found.sort((a, b) => b.changedAt - a.changedAt)) if (isJournal(stored.file)) yield stored;
}

/** The id that a whole id, its start, or `last` stands for. */
export function findSession(logDir: string, given: string): string {
  if (given === "last") {
    const [last] = storedSessions(logDir);
    if (!last) throw usageError(`There are no conversations in ${logDir}. Check --log-dir.`);
    return last.id;
  }
  const matches = idsIn(logDir).filter((id) => given && id.startsWith(given));
  if (matches.length === 1) return matches[0];
  if (!matches.length) {
    throw usageError(`There is no conversation "${given}" in ${logDir}. "toolloop logs" lists them.`);
  }
  throw usageError(`${matches.length} conversations start with "${given}". Give more of the id.`);
}

/** The journal that a file's name, or anything that `findSession` takes, stands for. */
export const findJournal = (logDir: string, given: string): string =>
  /[./\\]/.test(given) ? given : journalFile(logDir, findSession(logDir, given));
