// The default store: a folder, with a file for each journal.
import { existsSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { setImmediate as yieldToOthers } from "node:timers/promises";
import { isBusy, ToolloopError, usageError } from "../../base/outcome.ts";
import type { Entry } from "../../loop/events.ts";
import { causeOf } from "../../system/files.ts";
import { type Lock, lock, rivalFor } from "../../system/lock.ts";
import { readJournal } from "../format.ts";
import { type DailyCost, type Lease, type Overview, type Query, type Store, theOneMeant } from "../store.ts";
import { FileCounts } from "./counts.ts";
import { idsIn, isJournal, journalFile, makeLogFolder, pageFile, sessionLogFile } from "./folder.ts";
import { FileLease } from "./lease.ts";
import { matches, mentionTest, newestFirst, OverviewIndex, readOverview, stampOf, stampsIn } from "./overviews.ts";

/** Opens at once, with nothing to await, as `new Chat` needs. */
export class FileStore extends FileCounts implements Store {
  /** The log folder. */
  readonly place: string;
  /** By the ending of the ids that it covers. */
  readonly #batchLocks = new Map<string, Lock>();
  readonly #open = new Set<string>();
  #index?: OverviewIndex;

  constructor(logDir: string) {
    super(logDir);
    this.place = logDir;
  }

  #lock(name: string, what: string): Lock {
    try {
      makeLogFolder(this.place, "sessions");
      return lock(makeLogFolder(this.place, "locks"), name, what);
    } catch (error) {
      if (error instanceof ToolloopError) throw error;
      throw usageError(`Cannot keep logs in ${this.place}: ${causeOf(error)} The logDir setting names the folder.`);
    }
  }

  holdAll(ending: string): () => void {
    const held = this.#lock(`+${ending}`, "A conversation of this batch");
    this.#batchLocks.set(ending, held);
    return () => {
      this.#batchLocks.delete(ending);
      held.release();
    };
  }

  /** The file appears with its first entry. */
  open(id: string): Lease {
    const shared = this.#open.has(id) ? undefined : [...this.#batchLocks].find(([ending]) => id.endsWith(ending))?.[1];
    const held = shared ?? this.#lock(id, `The conversation ${id}`);
    this.#open.add(id);
    return new FileLease(this.place, id, this.read(id), held, {
      onWrite: () => this.#index?.touch(id),
      onClose: () => {
        this.#open.delete(id);
        if (!shared) held.release();
      },
    });
  }

  read(id: string): Iterable<Entry> {
    const file = journalFile(this.place, id);
    return existsSync(file) ? readJournal(file) : [];
  }

  find(given: string): string {
    if (given !== "last") {
      return theOneMeant(
        given,
        idsIn(this.place).filter((id) => given && id.startsWith(given)),
        this.place,
      );
    }
    const last = stampsIn(this.place).find(({ id }) => isJournal(journalFile(this.place, id)));
    return theOneMeant(given, last ? [last.id] : [], this.place);
  }

  async *list(query: Query = {}): AsyncGenerator<Overview> {
    const { mentions, changedSince = 0 } = query;
    const isMentioned = mentions === undefined ? undefined : mentionTest(this.place, mentions);
    const indexed = this.#index && newestFirst(this.#index.all().filter((overview) => matches(overview, query)));
    for (const [at, stamp] of (indexed ?? stampsIn(this.place)).entries()) {
      if (stamp.changedAt < changedSince) return;
      if (isMentioned && at % 200 === 199) await yieldToOthers();
      const overview = isMentioned?.(stamp) === false ? undefined : indexed?.[at] ?? readOverview(this.place, stamp);
      if (overview && matches(overview, query)) yield overview;
    }
  }

  isBusy(id: string): boolean {
    return rivalFor(join(this.place, "locks"), id) !== undefined;
  }

  remove({ id, key, startedAt, changedAt }: Overview): boolean {
    let held: Lock | undefined;
    try {
      held = this.#lock(id, id);
      if (stampOf(this.place, id)?.changedAt !== changedAt) return false;
      if (key !== undefined) {
        writeFileSync(join(makeLogFolder(this.place, "pruned"), id), "", { mode: 0o600, flush: true });
      }
      const files = [sessionLogFile(this.place, id, startedAt), pageFile(this.place, id), journalFile(this.place, id)];
      for (const file of files) rmSync(file, { force: true });
      return true;
    } catch (error) {
      if (isBusy(error)) return false;
      throw error;
    } finally {
      held?.release();
    }
  }

  wasPruned(id: string): boolean {
    return existsSync(join(this.place, "pruned", id));
  }

  async dailyCosts(fromDay: string, agents?: string[]): Promise<DailyCost[]> {
    const sums = new Map<string, DailyCost>();
    for await (const { agent = "", spent } of this.list({ agents, changedSince: Date.parse(fromDay) })) {
      for (const [key, usd] of Object.entries(spent)) {
        const sum = sums.get(`${key} ${agent}`) ?? { day: key.slice(0, 10), model: key.slice(11), agent, usd: 0 };
        sum.usd += usd;
        if (sum.day >= fromDay) sums.set(`${key} ${agent}`, sum);
      }
    }
    return [...sums.values()];
  }

  async keepIndexed(): Promise<void> {
    await (this.#index ??= new OverviewIndex(this.place)).scan();
  }

  close(): void {
    this.#index?.close();
    this.#index = undefined;
  }
}
