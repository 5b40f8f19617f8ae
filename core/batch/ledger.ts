// What a batch has done, in an append-only file beside its output. The output is made from it.
import { Buffer } from "node:buffer";
import { closeSync, existsSync, fsyncSync, openSync, renameSync, statSync, writeFileSync } from "node:fs";
import { basename, dirname } from "node:path";
import { sha256 } from "../base/hash.ts";
import { ToolloopError, usageError } from "../base/outcome.ts";
import type { Result } from "../loop/result.ts";
import { causeOf } from "../system/files.ts";
import { linesOf, LineWriter } from "../system/lines.ts";
import { lock } from "../system/lock.ts";
import type { Row } from "./rows.ts";

const VERSION = 1;

/** What must stay the same for the rows of one output to belong together. */
export interface Terms {
  template: string;
  idField?: string;
  schema?: unknown;
  onCluster: boolean;
}

type RowLine = { type: "row"; id: string; hash: string; result?: Result };
type Line = { type: "batch"; version: number; id: string; terms: Terms } | RowLine;

/** As much of a row's result as the batch needs in memory. */
export interface Standing extends Pick<Result, "subtype" | "exit_code" | "total_cost_usd" | "waiting_calls"> {
  unknown: boolean;
}

const TERM_NAMES: Record<keyof Terms, string> = {
  template: "The template",
  idField: "--id-field",
  schema: "--json-schema",
  onCluster: "--cluster",
};

export class Ledger {
  readonly #output: string;
  readonly #file: string;
  /** With where each row's newest line is, so that results need not stay in memory. */
  readonly #rows = new Map<string, { hash: string; standing?: Standing; from: number; bytes: number }>();
  readonly #unlock: () => void;
  #writer?: LineWriter;
  #id = "";
  #length = 0;

  private constructor(output: string) {
    this.#output = output;
    this.#file = `${output}.state`;
    try {
      this.#unlock = lock(dirname(output), basename(this.#file), `The output ${output}`);
    } catch (error) {
      throw error instanceof ToolloopError ? error : usageError(`Cannot write ${output}: ${causeOf(error)}`);
    }
  }

  static async open(output: string, terms: Terms): Promise<Ledger> {
    const ledger = new Ledger(output);
    try {
      await ledger.#load(terms);
      return ledger;
    } catch (error) {
      ledger.close();
      throw error;
    }
  }

  async #load(terms: Terms): Promise<void> {
    for (const [line, bytes] of this.#read()) {
      if (line.type === "batch") this.#checkTerms(line.terms, terms);
      this.#note(line, bytes);
    }
    if (!this.#id && statSync(this.#output, { throwIfNoEntry: false })?.size) {
      throw usageError(
        `${this.#output} exists, with no ${basename(this.#file)} to say what it has done. Use another --output.`,
      );
    }
    this.#writer = new LineWriter(this.#file);
    if (this.#id) return;
    // Each row's journal is found from this id, so it must be on disk before any row writes.
    this.#append({ type: "batch", version: VERSION, id: crypto.randomUUID(), terms });
    await this.#writer.sync();
  }

  #checkTerms(begun: Terms, given: Terms): void {
    for (const [term, name] of Object.entries(TERM_NAMES) as [keyof Terms, string][]) {
      if (JSON.stringify(begun[term]) === JSON.stringify(given[term])) continue;
      throw usageError(`${name} has changed since ${this.#output} was begun. Change it back, or use another --output.`);
    }
  }

  *#read(): Generator<[Line, bytes: number]> {
    for (const { text, number, torn } of existsSync(this.#file) ? linesOf(this.#file) : []) {
      if (torn) return;
      let line: Line;
      try {
        line = JSON.parse(text);
      } catch {
        throw usageError(
          `${this.#file}:${number} is damaged. Restore it from a copy: without it, finished rows would run again.`,
        );
      }
      if (line.type === "batch" && line.version > VERSION) {
        throw usageError(`${this.#file} is from a newer toolloop. Upgrade to go on.`);
      }
      yield [line, Buffer.byteLength(text) + 1];
    }
  }

  #note(line: Line, bytes: number): void {
    const from = this.#length;
    this.#length += bytes;
    if (line.type === "batch") return void (this.#id = line.id);
    const standing = line.result && standingOf(line.result);
    this.#rows.set(line.id, { hash: line.hash, standing, from, bytes });
  }

  #append(line: Line): void {
    this.#note(line, this.#writer!.append(line));
  }

  /** How the id of every row's conversation ends. */
  get sessionEnding(): string {
    return this.#id.slice(-12);
  }

  sessionOf({ id }: Row): string {
    const hash = sha256(this.#id + id);
    return hash.replace(/^(.{8})(.{4})(.{3})(.{3}).*/, "$1-$2-8$3-8$4-") + this.sessionEnding;
  }

  hasBegun({ id }: Row): boolean {
    return this.#rows.has(id);
  }

  hasChanged({ id, hash }: Row): boolean {
    return (this.#rows.get(id)?.hash ?? hash) !== hash;
  }

  standingOf({ id }: Row): Standing | undefined {
    return this.#rows.get(id)?.standing;
  }

  get spentUsd(): number {
    return [...this.#rows.values()].reduce((sum, { standing }) => sum + (standing?.total_cost_usd ?? 0), 0);
  }

  /** With no result, notes that the row has begun. */
  save({ id, hash }: Row, result?: Result): void {
    this.#append({ type: "row", id, hash, result });
  }

  /** Replaces the output in one step, with a line for each row in order. `otherwise` is for those with no result. */
  writeOutput(rows: Row[], otherwise: (row: Row) => Result): void {
    const draft = `${this.#output}.tmp`;
    try {
      const fd = openSync(draft, "w", 0o600);
      for (const row of rows) {
        const known = this.#rows.get(row.id), saved = known && this.#writer!.read(known.from, known.bytes) as RowLine;
        writeFileSync(fd, `${JSON.stringify({ id: row.id, ...saved?.result ?? otherwise(row) })}\n`);
      }
      fsyncSync(fd);
      closeSync(fd);
      renameSync(draft, this.#output);
    } catch (error) {
      const message = `Cannot write ${this.#output}: ${causeOf(error)} Then run the same command again.`;
      throw new ToolloopError("failed", message);
    }
  }

  close(): void {
    this.#writer?.close();
    this.#unlock();
  }
}

export function standingOf({ subtype, exit_code, total_cost_usd, waiting_calls, unknown_outcomes }: Result): Standing {
  return { subtype, exit_code, total_cost_usd, waiting_calls, unknown: unknown_outcomes.length > 0 };
}
