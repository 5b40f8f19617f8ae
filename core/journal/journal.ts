import { existsSync } from "node:fs";
import type { Entry } from "../agent/events.ts";
import { ToolloopError, usageError } from "../agent/outcome.ts";
import type { Journal } from "../agent/ports.ts";
import { causeOf } from "../files.ts";
import { journalFile, makeLogFolder } from "./folder.ts";
import { LineWriter } from "./lines.ts";
import { lock } from "./lock.ts";
import { readJournal } from "./read.ts";

export const lockSession = (logDir: string, id: string): () => void =>
  lock(makeLogFolder(logDir, "locks"), id, `The conversation ${id}`);

/** The live Journal port: one file, locked until `close`. The file appears with its first entry. */
export class FileJournal implements Journal {
  readonly #file: string;
  readonly #unlock: () => void;
  #writer?: LineWriter;

  constructor(logDir: string, id: string) {
    this.#file = journalFile(logDir, id);
    try {
      makeLogFolder(logDir, "sessions");
      this.#unlock = lockSession(logDir, id);
    } catch (error) {
      if (error instanceof ToolloopError) throw error;
      throw usageError(`Cannot keep logs in ${logDir}: ${causeOf(error)} --log-dir sets the folder.`);
    }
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
    this.#unlock();
  }
}
