// Runs tasks a bounded number at a time, under one budget, and keeps a ledger of them. Batches and evals both use it.
import { setImmediate as yieldToOthers } from "node:timers/promises";
import { pMapIterable } from "p-map";
import { abortOutcome } from "../base/abort.ts";
import { wholeNumber } from "../base/kinds.ts";
import { endingOf, ENDINGS, type Outcome, outcomeOf, usageError, wasAnswered, wasStopped } from "../base/outcome.ts";
import { plural } from "../base/text.ts";
import type { Claude } from "../claude/claude.ts";
import type { MessageBatches } from "../claude/message_batches.ts";
import { checkSettings } from "../definition.ts";
import { Budget } from "../loop/budget.ts";
import type { Model } from "../loop/ports.ts";
import { failedResult, type Result } from "../loop/result.ts";
import type { State } from "../loop/state.ts";
import type { Settlement } from "../options.ts";
import { type Ledger, type Standing, standingOf, type Task } from "./ledger.ts";
import type { RowJob } from "./runner.ts";

const DEFAULT_PARALLEL = 8;
/** Caching a first request pays once about this share of rows go on to a second. */
const CACHE_BREAK_EVEN = 0.21;

export interface PoolOptions {
  /** Rows at once, 8 by default. */
  parallel?: number;
  /** No more rows start once this many have failed. */
  maxErrors?: number;
  /** For all the rows together, earlier runs included. */
  maxBudgetUsd?: number;
  /** Sends each round of requests as Message Batches, at half the price. */
  economy?: boolean;
  signal?: AbortSignal;
}

export interface Work<T extends Task> {
  ledger: Ledger;
  /** Absent when the rows run elsewhere. */
  claude?: Claude;
  run(task: T, job: RowJob): Promise<Result>;
  sessionOf?(task: T): string | undefined;
  decisionFor?(task: T): Settlement | undefined;
}

export type RowKind = "done" | "failed" | "waiting" | "unfinished";

export function kindOf(standing: Pick<Standing, "subtype"> | undefined): RowKind {
  const ending = standing ? endingOf(standing) : "stopped";
  if (ending === "waiting") return "waiting";
  if (ending === "busy" || ending === "queued" || wasStopped(ending) && ending !== "max_steps") return "unfinished";
  return wasAnswered(ending) ? "done" : "failed";
}

export class Pool<T extends Task> {
  /** The tasks that this run works on. A failed one goes on from its journal, but a refusal is not asked again. */
  readonly pending: T[];
  readonly budget: Budget;
  finished = 0;
  failures = 0;
  /** Why it stopped before the last task, if it did. */
  stopped?: Outcome;
  economy?: MessageBatches;
  readonly #work: Work<T>;
  readonly #options: PoolOptions;
  readonly #signal: AbortSignal;
  /** The results of tasks that failed before they had a record. */
  readonly #unsaved = new Map<string, Result>();
  /** What the tasks that are queued have cost so far. */
  readonly #queuedUsd = new Map<string, number>();
  readonly #firstReplies = { all: 0, followed: 0 };

  constructor(tasks: T[], work: Work<T>, options: PoolOptions) {
    const { rows } = work.ledger;
    const { parallel, maxErrors, maxBudgetUsd, signal = new AbortController().signal } = options;
    for (const [name, value] of Object.entries({ parallel, maxErrors })) {
      const problem = value === undefined ? undefined : wholeNumber(1).problemWith(value);
      if (problem) throw usageError(`The ${name} option ${problem.text}.`);
    }
    checkSettings({ maxBudgetUsd });
    this.#work = work;
    this.#options = options;
    this.#signal = signal;
    this.budget = new Budget(
      maxBudgetUsd,
      [...rows.values()].reduce((sum, { standing }) => sum + (standing?.total_cost_usd ?? 0), 0),
    );
    this.pending = tasks.filter(({ id }) => {
      const standing = rows.get(id)?.standing;
      return kindOf(standing) !== "done" && standing?.subtype !== ENDINGS.refusal.subtype;
    });
  }

  standingOf(id: string): Standing | undefined {
    return this.#unsaved.has(id) ? standingOf(this.#unsaved.get(id)!) : this.#work.ledger.rows.get(id)?.standing;
  }

  /** A task that was not reached has a result that says so. */
  resultOf(id: string): Result {
    const { kind = "interrupted", message = "" } = this.stopped ?? {};
    return this.#unsaved.get(id) ?? this.#work.ledger.resultOf(id) ??
      failedResult({ kind, message: `Not finished. ${message}`.trim() });
  }

  /** Yields each task as it finishes. */
  async *run(): AsyncGenerator<[T, Result], void> {
    const { ledger, claude } = this.#work;
    if (this.#options.economy) {
      this.economy = new (await import("../claude/message_batches.ts")).MessageBatches(
        claude!,
        `${ledger.file}.batches`,
      );
    }
    const model = this.economy ?? claude?.patiently();
    try {
      for (let tasks = this.pending; tasks.length && !this.stopped;) {
        await this.economy?.collect(this.#signal);
        tasks = yield* this.#pass(tasks, model);
        if (!this.economy || this.#signal.aborted || !this.#collectsAll) break;
        this.economy.markUsed();
        if (tasks.length && !await this.economy.submit(this.budget, this.#signal)) this.stopped = this.budget.outcome;
      }
    } catch (error) {
      this.stopped = outcomeOf(error);
    } finally {
      this.economy?.close();
    }
    if (this.#signal.aborted) this.stopped = abortOutcome(this.#signal.reason);
  }

  /** Runs each task as far as it goes. Gives those whose next request is queued. */
  async *#pass(tasks: T[], model: Model | undefined): AsyncGenerator<[T, Result], T[]> {
    // The first request writes the shared prefix to the cache. Sent together, every first request would pay to write it.
    let warm!: () => void;
    const warmed = new Promise<void>((resolve) => warm = resolve);
    const running = new Set<Promise<unknown>>();
    let isLeft = false;
    const start = async (task: T, index: number): Promise<[T, Result | undefined]> => {
      // A row that only queues a request waits for nothing, so timers and signals would get no turn.
      if (this.economy) await yieldToOthers();
      else if (index && model) await warmed;
      if (isLeft || !this.#mayStart(task)) return [task, void warm()];
      const result = this.#runOne(task, model, warm).finally(() => running.delete(result));
      running.add(result);
      return [task, await result];
    };
    const queued: T[] = [];
    try {
      for await (
        const [task, result] of pMapIterable(tasks, start, {
          concurrency: this.#options.parallel ?? DEFAULT_PARALLEL,
          preserveOrder: false,
        })
      ) {
        if (result?.subtype === ENDINGS.queued.subtype) queued.push(task);
        else if (result) yield [task, result];
      }
      return queued;
    } finally {
      isLeft = true;
      await Promise.allSettled(running); // a caller that leaves early must not cut a write short
    }
  }

  #mayStart({ id }: T): boolean {
    const { maxErrors = Infinity } = this.#options;
    if (this.#signal.aborted) return false;
    if (this.failures >= maxErrors) {
      this.stopped ??= {
        kind: "failed",
        message: `Stopped after ${plural(this.failures, "failed row")}, as the maxErrors option asks.`,
      };
    }
    if (this.budget.isSpent) this.stopped ??= this.budget.outcome;
    return !this.stopped || !!this.economy && this.#collectsAll && this.#work.ledger.rows.has(id);
  }

  /** Once the budget is spent, the replies that it paid for are still collected. */
  get #collectsAll(): boolean {
    return !this.stopped || this.stopped.kind === "max_budget";
  }

  readonly #cachesHistory = (state: State): boolean => {
    const { all, followed } = this.#firstReplies;
    if (this.economy?.outlastsCache) return false;
    return state.job.replies > 0 || (all ? followed / all > CACHE_BREAK_EVEN : state.tools.size > 0);
  };

  #jobFor(task: T, model: Model | undefined, warm: () => void): RowJob {
    const { ledger, sessionOf, decisionFor } = this.#work;
    const session = sessionOf?.(task);
    return {
      sessionId: session ?? ledger.sessionOf(task.id),
      begun: ledger.rows.has(task.id),
      countedUsd: this.#queuedUsd.get(task.id) ?? ledger.rows.get(task.id)?.standing?.total_cost_usd ?? 0,
      batch: { id: ledger.id, state: ledger.file },
      decision: this.#queuedUsd.has(task.id) ? undefined : decisionFor?.(task),
      budget: this.budget,
      signal: this.#signal,
      model,
      cachesHistory: this.#cachesHistory,
      onBegun: () => ledger.rows.has(task.id) || ledger.save(task, { session }),
      onResponse: ({ job, setback, open }, fatal) => {
        if (job.replies === 1 && !setback) {
          this.#firstReplies.all++;
          if (open.length) this.#firstReplies.followed++;
        }
        this.stopped ??= fatal;
        warm();
      },
    };
  }

  async #runOne(task: T, model: Model | undefined, warm: () => void): Promise<Result | undefined> {
    const { ledger, run, sessionOf } = this.#work;
    let result: Result;
    try {
      result = await run(task, this.#jobFor(task, model, warm));
    } catch (error) {
      if (this.#signal.aborted) return undefined;
      this.#unsaved.set(task.id, result = failedResult(outcomeOf(error)));
    } finally {
      warm();
    }
    const ending = endingOf(result);
    if (ending === "queued") {
      this.#queuedUsd.set(task.id, result.total_cost_usd ?? 0);
      return result;
    }
    this.#queuedUsd.delete(task.id);
    if (!this.#unsaved.has(task.id)) {
      if (result.session_id) ledger.save(task, { result, session: sessionOf?.(task) });
      else this.stopped ??= { kind: ending, message: result.error! }; // a setting that no row can run with
    }
    if (ending === "max_budget" && this.budget.isSpent) this.stopped ??= this.budget.outcome;
    if (ending === "server_unavailable") this.stopped ??= { kind: ending, message: result.error! };
    this.finished++;
    if (kindOf(result) === "failed") this.failures++;
    return result;
  }
}
