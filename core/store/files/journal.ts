import { existsSync } from "node:fs";
import { ToolloopError, usageError } from "../../base/outcome.ts";
import type { Entry } from "../../loop/events.ts";
import type { Journal } from "../../loop/ports.ts";
import { causeOf } from "../../system/files.ts";
import { LineWriter } from "../../system/lines.ts";
import { lock } from "../../system/lock.ts";
import { journalFile, makeLogFolder } from "./folder.ts";
import { readJournal } from "./read.ts";

function takeLock(logDir: string, name: string, what: string): () => void {
  try {
    makeLogFolder(logDir, "sessions");
    return lock(makeLogFolder(logDir, "locks"), name, what);
  } catch (error) {
    if (error instanceof ToolloopError) throw error;
    throw usageError(`Cannot keep logs in ${logDir}: ${causeOf(error)} --log-dir sets the folder.`);
  }
}

export const lockSession = (logDir: string, id: string): () => void => takeLock(logDir, id, `The conversation ${id}`);

/** One lock on every conversation whose id has this ending, which is far cheaper than thousands. */
export const lockSessions = (logDir: string, ending: string): () => void =>
  takeLock(logDir, `+${ending}`, "A conversation of this batch");

/** The live Journal port: one file, locked until `close`. The file appears with its first entry. */
export class FileJournal implements Journal {
  readonly #file: string;
  readonly #unlock?: () => void;
  #writer?: LineWriter;

  /** `locked`: the caller already holds a lock that covers it. */
  constructor(logDir: string, id: string, { locked = false } = {}) {
    this.#file = journalFile(logDir, id);
    if (!locked) this.#unlock = lockSession(logDir, id);
  }

  past(): Iterable<Entry> {
    return existsSync(this.#file) ? readJournal(this.#file) : [];
  }

  append(entry: Entry): void {
    this.#writer ??= new LineWriter(this.#file);
    this.#writer.append(entry);
  }

  async sync(): Promise<void> {
    await this.#writer?.sync();
  }

  close(): void {
    this.#writer?.close();
    this.#unlock?.();
  }
}
