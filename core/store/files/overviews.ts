// Lists of many journals, without reading more of each than the question needs.
import { type FSWatcher, readFileSync, statSync, watch } from "node:fs";
import { setImmediate as yieldToOthers } from "node:timers/promises";
import { escapeRegExp } from "../../base/text.ts";
import { fold } from "../../loop/fold.ts";
import { newState, totalsOf } from "../../loop/state.ts";
import { codeOf } from "../../system/files.ts";
import { parseEntry, readJournal } from "../format.ts";
import { asRecorded, isStillServed, type Overview, overviewOf, type Query } from "../store.ts";
import { idsIn, isJournal, journalFile, makeLogFolder, peek } from "./folder.ts";

const TAIL_BYTES = 4096;
/** Changes made on another machine raise no event here. */
const RESCAN_MS = 30_000;

export type Stamp = Pick<Overview, "id" | "changedAt">;

export function stampOf(logDir: string, id: string): Stamp | undefined {
  const stats = statSync(journalFile(logDir, id), { throwIfNoEntry: false });
  return stats?.isFile() ? { id, changedAt: stats.mtimeMs } : undefined;
}

export const newestFirst = <T extends Stamp>(stamps: T[]): T[] => stamps.sort((a, b) => b.changedAt - a.changedAt);

export const stampsIn = (logDir: string): Stamp[] =>
  newestFirst(idsIn(logDir).flatMap((id) => stampOf(logDir, id) ?? []));

/** Undefined for a file that is not a journal, or is gone. */
export function readOverview(logDir: string, stamp: Stamp): Overview | undefined {
  const file = journalFile(logDir, stamp.id);
  try {
    const tail = peek(file, -TAIL_BYTES);
    const last = tail.endsWith("\n") ? parseEntry(tail.slice(tail.lastIndexOf("\n", tail.length - 2) + 1)) : undefined;
    if (last?.type === "end" && last.totals?.spent) return { ...last.totals, ...stamp, outcome: last.outcome.kind };
    return isJournal(file) ? { ...overviewOf(fold(readJournal(file)), stamp.changedAt), ...stamp } : undefined;
  } catch (error) {
    if (codeOf(error) === "ENOENT") return undefined;
    return { ...totalsOf(newState()), ...stamp, startedAt: stamp.changedAt, outcome: "damaged" };
  }
}

export function matches(overview: Overview, { agents, only }: Query): boolean {
  if (agents && !agents.includes(overview.agent ?? "")) return false;
  return !only || (only === "served" ? isStillServed(overview) : !!overview[only]);
}

export function mentionTest(logDir: string, text: string): (stamp: Stamp) => boolean {
  const pattern = new RegExp(escapeRegExp(asRecorded(text)), "i");
  return ({ id }) => {
    try {
      return pattern.test(readFileSync(journalFile(logDir, id), "utf8"));
    } catch {
      return false; // it was pruned meanwhile
    }
  };
}

/** Every journal's overview, kept in memory and read again only when its file changes. */
export class OverviewIndex {
  readonly #logDir: string;
  readonly #overviews = new Map<string, Overview>();
  readonly #changed = new Set<string>();
  readonly #watcher: FSWatcher;
  readonly #timer: ReturnType<typeof setInterval>;

  constructor(logDir: string) {
    this.#logDir = logDir;
    this.#watcher = watch(
      makeLogFolder(logDir, "sessions"),
      (_, name) => name && this.touch(name.replace(/\.jsonl$/, "")),
    );
    this.#watcher.on("error", () => {}); // the next scan finds what it would have
    this.#timer = setInterval(() => this.scan().catch(() => {}), RESCAN_MS).unref();
  }

  touch(id: string): void {
    this.#changed.add(id);
  }

  async scan(): Promise<void> {
    for (const [at, id] of [...new Set([...idsIn(this.#logDir), ...this.#overviews.keys()])].entries()) {
      this.#update(id, false);
      if (at % 500 === 499) await yieldToOthers();
    }
  }

  #update(id: string, hasChanged: boolean): void {
    const stamp = stampOf(this.#logDir, id);
    if (stamp && !hasChanged && stamp.changedAt === this.#overviews.get(id)?.changedAt) return;
    const overview = stamp && readOverview(this.#logDir, stamp);
    if (overview) this.#overviews.set(id, overview);
    else this.#overviews.delete(id);
  }

  all(): Overview[] {
    for (const id of this.#changed) this.#update(id, true);
    this.#changed.clear();
    return [...this.#overviews.values()];
  }

  close(): void {
    this.#watcher.close();
    clearInterval(this.#timer);
  }
}
