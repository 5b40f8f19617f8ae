// The five text logs on disk. They are written a moment after the events, so that no request waits for them.
import { appendFileSync, existsSync, lstatSync, renameSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import process from "node:process";
import type { Entry } from "../../loop/events.ts";
import type { View } from "../../loop/recorder.ts";
import type { ServerOutput } from "../../loop/toolset.ts";
import { makeLogFolder, peek, sessionLogFile } from "../../store/files/folder.ts";
import { causeOf } from "../../system/files.ts";
import { indent, printable, timestamp } from "../format.ts";
import { ENTRY_START, type Log, LogText } from "./text.ts";

const DELAY_MS = 100;
/** Conversations that have ended are logged in groups of this many, so that a fast batch does not pile up their text. */
const ENDED_AT_ONCE = 8;
const MAX_FIELD_CHARS = 10_000;
const ROTATE_AT_BYTES = 10 * 2 ** 20;
const ROTATED_FILES = 5;

const SHARED: Record<Log, string> = {
  all: "claude_complete.log",
  cycles: "cycles/complete_cycles.log",
  tools: "tools/tool_executions.log",
  errors: "errors/errors.log",
};

/** The shared logs that this process has found to be ours. */
const checked = new Set<string>();

function appendShared(logDir: string, name: string, text: string): void {
  const file = join(logDir, name);
  const stats = lstatSync(file, { throwIfNoEntry: false });
  if (!stats) makeLogFolder(logDir, dirname(name));
  else if (!checked.has(file) && (!stats.isFile() || stats.size && !ENTRY_START.test(peek(file, 40)))) {
    throw new Error(`${basename(file)} belongs to another program. Change the logDir setting`);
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

/** One conversation's events that are not in the text logs yet. */
interface Backlog {
  logDir: string;
  text: LogText;
  entries: Entry[];
  sessionFile?: string;
  onProblem(error: unknown): void;
}

// All conversations in a process are flushed together, so that a batch writes each shared log once for many rows.
const due = new Set<Backlog>();
const ended = new Set<Backlog>();
let timer: ReturnType<typeof setTimeout> | undefined;

function attempt(affected: Backlog[], write: () => void): void {
  try {
    write();
  } catch (error) {
    for (const { onProblem } of affected) onProblem(error);
  }
}

function flushFolder(logDir: string, backlogs: Backlog[]): void {
  const texts = backlogs.map((backlog) => {
    for (const entry of backlog.entries.splice(0)) attempt([backlog], () => backlog.text.add(entry));
    return backlog.text.take();
  });
  for (const [log, name] of Object.entries(SHARED)) {
    attempt(backlogs, () => appendShared(logDir, name, texts.map((text) => text[log as Log]).join("")));
  }
  for (const [at, backlog] of backlogs.entries()) {
    attempt([backlog], () => appendFileSync(backlog.sessionFile!, texts[at].all, { mode: 0o600 }));
  }
}

const flushAll = (): void => flush([...due]);

function flush(backlogs: Backlog[]): void {
  for (const backlog of backlogs) due.delete(backlog);
  ended.clear();
  if (!due.size) {
    clearTimeout(timer);
    process.off("exit", flushAll);
  }
  for (const folder of new Set(backlogs.map(({ logDir }) => logDir))) {
    flushFolder(folder, backlogs.filter(({ logDir }) => logDir === folder));
  }
}

/** `warn` hears of the first log that cannot be written. The run goes on. */
export function logFiles(logDir: string, id: string, warn: (text: string) => void): View {
  let warned = false;
  const onProblem = (error: unknown) => {
    if (!warned) warn(`A text log in ${logDir} cannot be written: ${causeOf(error)} The journal is not affected.`);
    warned = true;
  };
  const backlog: Backlog = { logDir, text: new LogText(id, MAX_FIELD_CHARS), entries: [], onProblem };
  return (entry, { startedAt }) => {
    backlog.sessionFile ??= sessionLogFile(logDir, id, startedAt);
    backlog.entries.push(entry);
    if (!due.size) {
      timer = setTimeout(flushAll, DELAY_MS);
      process.on("exit", flushAll);
    }
    due.add(backlog);
    if (entry.type === "end" && ended.add(backlog).size >= Math.min(due.size, ENDED_AT_ONCE)) flush([...ended]);
  };
}

/** For what servers write while many conversations share them. */
export function serverLog(logDir: string): (output: ServerOutput) => void {
  return ({ server, stream, text }) => {
    const entry = `=== ${timestamp(Date.now())}  ${printable(server)}  ${stream}\n${
      indent(printable(text.trimEnd()))
    }\n\n`;
    try {
      appendShared(logDir, "servers/servers.log", entry);
    } catch { /* the conversations' own logs tell of a folder that cannot be written */ }
  };
}
