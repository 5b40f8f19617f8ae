// Runs the rows of a batch, a bounded number at a time, wherever a RowRunner runs them.
import pMap from "p-map";
import { ENDINGS, type Outcome, outcomeOf, usageError, wasAnswered } from "../base/outcome.ts";
import type { RunOptions } from "../loop/conversation.ts";
import { type Result, resultOf } from "../loop/result.ts";
import { newState } from "../loop/state.ts";
import { type Budget, overBudget } from "../loop/usage.ts";
import { type Ledger, type Standing, standingOf } from "./ledger.ts";
import type { Row } from "./rows.ts";

export interface RowJob extends Pick<RunOptions, "decision" | "signal"> {
  sessionId: string;
  prompt: string;
  /** Its record must exist: starting it afresh could repeat a write. */
  begun: boolean;
  budget?: Budget;
  onBegun(): void;
  /** Tells what the row has cost in all, each time that may have changed. */
  onCost(usd: number): void;
  /** A request has been answered. `fatal` says why no other row can succeed either. */
  onResponse(fatal?: Outcome): void;
}

/** Starts a row's conversation, or goes on with it. */
export type RowRunner = (job: RowJob) => Promise<Result>;

export interface BatchOptions {
  parallel: number;
  maxErrors?: number;
  maxBudgetUsd?: number;
  signal: AbortSignal;
  /** Settles the calls that wait: all of them, or only those in `calls` or in `rows`. */
  decision?: RunOptions["decision"] & { rows?: string[] };
  onResult?(row: Row, result: Result): void;
}

export type Kind = "done" | "failed" | "waiting" | "unfinished";

export function kindOf(standing: Standing | undefined): Kind {
  if (!standing || standing.subtype === ENDINGS.max_budget.subtype || standing.exit_code > 100) return "unfinished";
  if (standing.exit_code === ENDINGS.waiting.exit) return "waiting";
  return wasAnswered(standing.exit_code) ? "done" : "failed";
}

export const lostRecord = (where: string): Error =>
  usageError(
    `This row was begun, but its record is not ${where}. It is not started again, as that could repeat a write.`,
  );

export class Batch {
  /** The rows that this run works on. A failed one goes on from its journal, but a refusal is not asked again. */
  readonly pending: Row[];
  finished = 0;
  failures = 0;
  spentUsd: number;
  /** Why it stopped before the last row, if it did. */
  stopped?: Outcome;
  readonly #ledger: Ledger;
  readonly #options: BatchOptions;
  /** The results of rows that failed before they had a record. */
  readonly #unsaved = new Map<Row, Result>();

  constructor(rows: Row[], ledger: Ledger, options: BatchOptions) {
    this.#ledger = ledger;
    this.#options = options;
    this.spentUsd = ledger.spentUsd;
    this.pending = rows.filter((row) => {
      const standing = ledger.standingOf(row);
      return kindOf(standing) !== "done" && standing?.subtype !== ENDINGS.refusal.subtype;
    });
    if (options.decision) this.#checkDecision(options.decision);
  }

  #checkDecision({ calls = [], rows = [] }: NonNullable<BatchOptions["decision"]>): void {
    const waiting = this.pending.filter((row) => this.#waitingIn(row).length);
    const ids = new Set(waiting.flatMap((row) => this.#waitingIn(row)));
    const stray = calls.find((id) => !ids.has(id)) ?? rows.find((id) => !waiting.some((row) => row.id === id));
    if (stray ?? !waiting.length) {
      throw usageError(`${stray ? `"${stray}" is not` : "No row is"} waiting for a decision.`);
    }
  }

  #waitingIn(row: Row): string[] {
    return this.#ledger.standingOf(row)?.waiting_calls.map(({ id }) => id) ?? [];
  }

  /** A decision covers only calls that an earlier run has listed. */
  #decisionFor(row: Row): RunOptions["decision"] {
    const { decision } = this.#options;
    const calls = this.#waitingIn(row).filter((id) =>
      (decision?.calls?.includes(id) ?? true) && (decision?.rows?.includes(row.id) ?? true)
    );
    return decision && calls.length ? { verdict: decision.verdict, calls } : undefined;
  }

  async run(runRow: RowRunner): Promise<void> {
    const { parallel, signal, maxErrors = Infinity, maxBudgetUsd = Infinity } = this.#options;
    // The first request writes the shared prefix to the cache. Sent together, every first request would pay to write it.
    let warm!: () => void;
    const warmed = new Promise<void>((resolve) => warm = resolve);
    await pMap(this.pending, async (row, index) => {
      if (index) await warmed;
      if (signal.aborted) this.stopped = outcomeOf(signal.reason);
      else if (this.failures >= maxErrors) {
        this.stopped ??= { kind: "failed", message: `Stopped at --max-errors ${maxErrors}.` };
      } else if (this.spentUsd >= maxBudgetUsd) this.stopped ??= overBudget(maxBudgetUsd);
      try {
        if (!this.stopped) await this.#runOne(row, runRow, warm);
      } catch (error) {
        this.stopped = outcomeOf(error); // the ledger cannot be written; rows in flight still get to finish
      }
      warm();
    }, { concurrency: parallel });
    if (signal.aborted) this.stopped = outcomeOf(signal.reason);
  }

  async #runOne(row: Row, runRow: RowRunner, warm: () => void): Promise<void> {
    const ledger = this.#ledger, { signal, maxBudgetUsd, onResult } = this.#options;
    let counted = ledger.standingOf(row)?.total_cost_usd ?? 0;
    const job: RowJob = {
      sessionId: ledger.sessionOf(row),
      prompt: row.prompt,
      begun: ledger.hasBegun(row),
      decision: this.#decisionFor(row),
      budget: maxBudgetUsd === undefined ? undefined : { limitUsd: maxBudgetUsd, spentUsd: () => this.spentUsd },
      signal,
      onBegun: () => ledger.hasBegun(row) || ledger.save(row),
      onCost: (usd) => {
        this.spentUsd += usd - counted;
        counted = usd;
      },
      onResponse: (fatal) => {
        this.stopped ??= fatal;
        warm();
      },
    };
    let result: Result;
    try {
      result = await runRow(job);
    } catch (error) {
      if (signal.aborted) return;
      this.#unsaved.set(row, result = resultOf(newState(), outcomeOf(error), 0));
    }
    if (!this.#unsaved.has(row)) {
      job.onCost(result.total_cost_usd ?? 0);
      if (result.session_id) ledger.save(row, result);
      else this.stopped ??= { kind: "usage", message: result.error! }; // a setting that no row can run with
    }
    if (result.subtype === ENDINGS.max_budget.subtype) this.stopped ??= overBudget(maxBudgetUsd!);
    if (result.exit_code === 4) this.stopped ??= { kind: "server_unavailable", message: result.error! };
    this.finished++;
    if (kindOf(standingOf(result)) === "failed") this.failures++;
    onResult?.(row, result);
  }

  standingOf(row: Row): Standing | undefined {
    return this.#unsaved.has(row) ? standingOf(this.#unsaved.get(row)!) : this.#ledger.standingOf(row);
  }

  writeOutput(rows: Row[]): void {
    const { kind = "interrupted", message = "" } = this.stopped ?? {};
    const notRun = resultOf(newState(), { kind, message: `Not finished. ${message}`.trim() }, 0);
    this.#ledger.writeOutput(rows, (row) => this.#unsaved.get(row) ?? notRun);
  }
}
