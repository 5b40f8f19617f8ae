// The five text logs on disk. They are written a moment after the events, so that no request waits for them.
import { appendFileSync, existsSync, lstatSync, renameSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import type { Entry } from "../agent/events.ts";
import type { View } from "../agent/session.ts";
import { causeOf } from "../files.ts";
import { makeLogFolder, peek } from "../journal/folder.ts";
import { ENTRY_START, type Log, LogText } from "./log_text.ts";

const DELAY_MS = 100;
const MAX_FIELD_CHARS = 10_000;
const ROTATE_AT_BYTES = 10 * 2 ** 20;
const ROTATED_FILES = 5;

const SHARED: Record<Log, string> = {
  all: "claude_complete.log",
  cycles: "cycles/complete_cycles.log",
  tools: "tools/tool_executions.log",
  errors: "errors/errors.log",
};

export function sessionLogFile(logDir: string, id: string, startedAt: number): string {
  const time = new Date(startedAt).toISOString().slice(0, 19).replace(/[-:]/g, "").replace("T", "_");
  return join(logDir, `session_${time}_${id.slice(0, 8)}.log`);
}

/** The shared logs that this process has found to be ours. */
const checked = new Set<string>();

function appendShared(logDir: string, name: string, text: string): void {
  const file = join(logDir, name), stats = lstatSync(file, { throwIfNoEntry: false });
  if (!stats) makeLogFolder(logDir, dirname(name));
  else if (!checked.has(file) && (!stats.isFile() || stats.size && !ENTRY_START.test(peek(file, 40)))) {
    throw new Error(`${basename(file)} belongs to another program. Choose another --log-dir`);
  }
  checked.add(file);
  if (stats && stats.size > ROTATE_AT_BYTES) rotate(file);
  // One write in append mode, so that the entries of two runs never mix.
  if (text || !stats) appendFileSync(file, text, { mode: 0o600 });
}

function rotate(file: string): void {
  for (let age = ROTATED_FILES; age > 0; age--) {
    const from = age > 1 ? `${file}.${age - 1}` : file;
    try {
      if (existsSync(from)) renameSync(from, `${file}.${age}`);
    } catch { /* another run has just done it */ }
  }
}

/** `onProblem` hears of the first log that cannot be written. The run goes on. */
export function logFiles(logDir: string, id: string, onProblem: (text: string) => void): View {
  let texts: Partial<Record<Log, string>> = {}, queue: Entry[] = [], timer: ReturnType<typeof setTimeout> | undefined;
  let complained = false;
  const logText = new LogText(id, (log, text) => texts[log] = (texts[log] ?? "") + text, MAX_FIELD_CHARS);
  const attempt = (write: () => void) => {
    try {
      write();
    } catch (error) {
      if (!complained) {
        onProblem(`A text log in ${logDir} cannot be written: ${causeOf(error)} The journal is not affected.`);
      }
      complained = true;
    }
  };
  const flush = (startedAt: number) => {
    clearTimeout(timer);
    for (const entry of queue) attempt(() => logText.add(entry));
    for (const [log, name] of Object.entries(SHARED)) {
      attempt(() => appendShared(logDir, name, texts[log as Log] ?? ""));
    }
    attempt(() => appendFileSync(sessionLogFile(logDir, id, startedAt), texts.all ?? "", { mode: 0o600 }));
    [texts, queue, timer] = [{}, [], undefined];
  };
  return (entry, { startedAt }) => {
    queue.push(entry);
    if (entry.type === "end") flush(startedAt);
    else timer ??= setTimeout(flush, DELAY_MS, startedAt);
  };
}
