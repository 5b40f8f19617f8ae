// What a batch has done, in an append-only file beside its output. The output is made from it.
import { existsSync } from "node:fs";
import { basename, dirname, resolve } from "node:path";
import { idFrom } from "../base/hash.ts";
import { defined, type JsonObject, parseJson } from "../base/json.ts";
import { ToolloopError, usageError } from "../base/outcome.ts";
import type { Result } from "../loop/result.ts";
import { lostLease } from "../store/store.ts";
import { causeOf } from "../system/files.ts";
import { linesOf, LineWriter, type Place } from "../system/lines.ts";
import { type Lock, lock } from "../system/lock.ts";

const VERSION = 2;

/** One piece of work. `hash` is of what it depends on. */
export interface Task {
  id: string;
  hash: string;
}

/** What must stay the same for the rows of one output to belong together, by the name to call it in a message. */
export type BatchTerms = JsonObject;

type RowLine = Task & { type: "row"; result?: Result; session?: string; alias?: string };

type LedgerLine =
  | { type: "batch"; version: number; id: string; terms: BatchTerms }
  /** A batch of version 1 has been brought up to date. */
  | { type: "upgrade"; terms: BatchTerms }
  | RowLine
  /** These calls, by row and id, have been shown to whoever ran the batch. */
  | { type: "listed"; calls: [row: string, call: string][] };

/** As much of a row's result as the batch needs in memory. */
export interface Standing extends Pick<Result, "subtype" | "total_cost_usd" | "waiting_calls"> {
  unknown: boolean;
  liveUsd?: number;
}

export interface Known extends Task {
  standing?: Standing;
  /** Its conversation, where that comes from a key. */
  session?: string;
  /** The id that its row has today, where version 1 gave it another. */
  alias?: string;
  place?: Place;
}

export function standingOf(
  { subtype, total_cost_usd, waiting_calls, unknown_outcomes, live_estimate_usd }: Result & {
    live_estimate_usd?: number;
  },
): Standing {
  return { subtype, total_cost_usd, waiting_calls, unknown: unknown_outcomes.length > 0, liveUsd: live_estimate_usd };
}

/** With no file, it only lasts as long as this process. */
export class Ledger {
  readonly file?: string;
  /** Each row that has begun, with where its newest line is, so that results need not stay in memory. */
  readonly rows = new Map<string, Known>();
  id = "";
  terms?: BatchTerms;
  /** The terms and the rows are as version 1 wrote them. */
  isOld = false;
  /** How many times calls have been listed. */
  listings = 0;
  /** By row and call, the listing that first showed it. */
  readonly #listed = new Map<string, number>();
  #lock?: Lock;
  #writer?: LineWriter;

  /** Only reads. `open` makes it writable. */
  constructor(file?: string) {
    this.file = file && resolve(file);
    for (const { text, number, torn, from, bytes } of file && existsSync(file) ? linesOf(file) : []) {
      if (torn) break;
      const line = parseJson(text) as LedgerLine | undefined;
      if (!line) {
        throw usageError(
          `${file}:${number} is damaged. Restore it from a copy: without it, finished rows would run again.`,
        );
      }
      if (line.type === "batch" && line.version > VERSION) {
        throw usageError(`${file} is from a newer toolloop. Upgrade to go on.`);
      }
      this.#note(line, { from, bytes });
    }
  }

  /** `what` names the batch, should another process be running it. */
  static open(file: string | undefined, what: string): Ledger {
    let held: Lock | undefined;
    try {
      held = file === undefined ? undefined : lock(dirname(file), basename(file), what);
      const ledger = new Ledger(file);
      ledger.#lock = held;
      return ledger;
    } catch (error) {
      held?.release();
      throw error instanceof ToolloopError ? error : usageError(`Cannot write ${file}: ${causeOf(error)}`);
    }
  }

  #note(line: LedgerLine, place?: Place): void {
    if (line.type === "batch") {
      Object.assign(this, { id: line.id, terms: line.terms, isOld: line.version < 2 });
    } else if (line.type === "upgrade") {
      Object.assign(this, { terms: line.terms, isOld: false });
    } else if (line.type === "listed") {
      this.listings++;
      for (const pair of line.calls) this.#listed.set(JSON.stringify(pair), this.listings);
    } else {
      const { id, hash, result } = line;
      const { session, alias } = { ...this.rows.get(id), ...line };
      this.rows.set(id, { id, hash, session, alias, place, standing: result && standingOf(result) });
    }
  }

  #append(line: LedgerLine): void {
    if (this.#lock && !this.#lock.isHeld()) throw lostLease(basename(this.file!), dirname(this.file!));
    this.#note(line, this.#openWriter()?.append(line));
  }

  #openWriter(): LineWriter | undefined {
    return this.file === undefined ? undefined : this.#writer ??= new LineWriter(this.file);
  }

  /** Each row's journal is found from the batch's id, so that must be on disk before any row writes. */
  async begin(terms: BatchTerms): Promise<void> {
    this.#append(
      this.id ? { type: "upgrade", terms } : { type: "batch", version: VERSION, id: crypto.randomUUID(), terms },
    );
    await this.#writer?.sync();
  }

  /** How the id of every row's conversation ends. */
  get sessionEnding(): string {
    return this.id.slice(-12);
  }

  sessionOf(id: string): string {
    return this.rows.get(id)?.session ?? idFrom(this.id + id).slice(0, -12) + this.sessionEnding;
  }

  /** With no result, notes that the row has begun. */
  save({ id, hash }: Task, more: Pick<RowLine, "result" | "session" | "alias"> = {}): void {
    this.#append({ type: "row", id, hash, ...defined(more) });
  }

  resultOf(id: string): Result | undefined {
    const { place, standing } = this.rows.get(id) ?? {};
    return place && standing && (JSON.parse(this.#openWriter()!.readText(place)) as RowLine).result;
  }

  /** The number of the listing that first showed this call, if any has. */
  listingOf(row: string, call: string): number | undefined {
    return this.#listed.get(JSON.stringify([row, call]));
  }

  /** The calls that wait and that no listing has shown yet. */
  get unlisted(): [row: string, call: string][] {
    return [...this.rows.values()].flatMap(({ id, standing }) =>
      (standing?.waiting_calls ?? []).filter((call) => !this.listingOf(id, call.id)).map((
        call,
      ): [string, string] => [id, call.id])
    );
  }

  markListed(): void {
    const calls = this.unlisted;
    if (calls.length) this.#append({ type: "listed", calls });
  }

  close(): void {
    this.#writer?.close();
    this.#lock?.release();
  }
}
