// The log folder. It may be the user's own, so only what toolloop creates there is made private.
import { closeSync, fstatSync, mkdirSync, openSync, readSync, statSync, writeFileSync } from "node:fs";
import { Buffer } from "node:buffer";
import { dirname, join } from "node:path";
import { namesIn } from "../../system/files.ts";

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

export const isJournal = (file: string): boolean => peek(file, 24).startsWith('{"type":"session",');

export function sessionLogFile(logDir: string, id: string, startedAt: number): string {
  const time = new Date(startedAt).toISOString().slice(0, 19).replace(/[-:]/g, "").replace("T", "_");
  return join(logDir, `session_${time}_${id.slice(0, 8)}.log`);
}

export const idsIn = (logDir: string): string[] =>
  namesIn(join(logDir, "sessions")).filter((name) => name.endsWith(".jsonl")).map((name) => name.slice(0, -6));
