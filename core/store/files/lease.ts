// A conversation that this process holds, in its journal file.
import type { Entry } from "../../loop/events.ts";
import { LineWriter } from "../../system/lines.ts";
import type { Lock } from "../../system/lock.ts";
import { type Lease, lostLease } from "../store.ts";
import { journalFile } from "./folder.ts";

/** The longest that an event stays in memory, when nothing asks for it to be written. */
const WRITE_WITHIN_MS = 20;

interface LeaseHooks {
  onWrite(): void;
  onClose(): void;
}

export class FileLease implements Lease {
  readonly past: Iterable<Entry>;
  readonly #logDir: string;
  readonly #id: string;
  readonly #lock: Lock;
  readonly #hooks: LeaseHooks;
  #writer?: LineWriter;
  #lines: string[] = [];
  #timer?: ReturnType<typeof setTimeout>;
  /** Once a write has failed, nothing more is taken, so that the journal never has a gap. */
  #failure?: unknown;

  constructor(logDir: string, id: string, past: Iterable<Entry>, lock: Lock, hooks: LeaseHooks) {
    this.past = past;
    this.#logDir = logDir;
    this.#id = id;
    this.#lock = lock;
    this.#hooks = hooks;
  }

  append(entry: Entry): void {
    if (this.#failure) throw this.#failure;
    this.#lines.push(JSON.stringify(entry));
    this.#timer ??= setTimeout(() => {
      this.#timer = undefined;
      this.#write();
    }, WRITE_WITHIN_MS);
  }

  flush(): void {
    this.#write();
    if (this.#failure) throw this.#failure;
  }

  async sync(): Promise<void> {
    this.flush();
    await this.#writer?.sync();
    if (!this.#lock.isHeld() || this.#writer?.isInPlace() === false) throw lostLease(this.#id, this.#logDir);
  }

  close(): void {
    clearTimeout(this.#timer);
    this.#write();
    this.#writer?.close();
    this.#hooks.onClose();
  }

  #write(): void {
    if (!this.#lines.length || this.#failure) return;
    try {
      if (!this.#lock.isHeld()) throw lostLease(this.#id, this.#logDir);
      this.#writer ??= new LineWriter(journalFile(this.#logDir, this.#id));
      this.#writer.appendText(this.#lines.join("\n"));
      this.#lines = [];
      this.#hooks.onWrite();
    } catch (error) {
      this.#failure = error;
    }
  }
}
