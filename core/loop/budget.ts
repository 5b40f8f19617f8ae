// A cost limit. Runs that share one stop together.
import { unlessAborted } from "../base/abort.ts";
import type { Outcome } from "../base/outcome.ts";

/** Requests in flight are counted at the most that they can cost, which few do, so they may reach this far past it. */
const LEEWAY = 1.1;

export class Budget {
  readonly limitUsd: number;
  spentUsd: number;
  #reservedUsd = 0;
  #inFlight = 0;
  readonly #waiting: (() => boolean)[] = [];

  readonly #outer?: Budget;

  /** `outer` is a budget that this one is part of, as a row's is of its batch's. */
  constructor(limitUsd = Infinity, spentUsd = 0, outer?: Budget) {
    this.#outer = outer;
    this.limitUsd = limitUsd;
    this.spentUsd = spentUsd;
  }

  get isSpent(): boolean {
    return this.spentUsd >= this.limitUsd || !!this.#outer?.isSpent;
  }

  get isLimited(): boolean {
    return this.limitUsd < Infinity || !!this.#outer?.isLimited;
  }

  get outcome(): Outcome {
    if (this.#outer?.isSpent) return this.#outer.outcome;
    return {
      kind: "max_budget",
      message: `The budget of $${this.limitUsd} is spent. Raise the maxBudgetUsd setting to go on.`,
    };
  }

  /** Whether money is sure to be left once the requests in flight have been paid for. */
  get outlastsRequests(): boolean {
    return this.spentUsd + this.#reservedUsd < this.limitUsd && (this.#outer?.outlastsRequests ?? true);
  }

  /** Counts a request as in flight, if there is room for it at its worst. While any money is left, one alone may go. */
  reserve(mostUsd: number): boolean {
    const fits = !this.#inFlight || this.spentUsd + this.#reservedUsd + mostUsd <= LEEWAY * this.limitUsd;
    if (this.isSpent || !fits) return false;
    this.#hold(mostUsd);
    return true;
  }

  #hold(mostUsd: number): void {
    this.#reservedUsd += mostUsd;
    this.#inFlight++;
  }

  /** Waits until `reserve` succeeds. False when the money runs out or the signal aborts first. */
  async enter(mostUsd: number, signal: AbortSignal): Promise<boolean> {
    // A budget within another is for one run, which has one request at a time.
    if (this.#outer) {
      const entered = !this.isSpent && await this.#outer.enter(mostUsd, signal);
      if (entered) this.#hold(mostUsd);
      return entered;
    }
    if (this.reserve(mostUsd)) return true;
    if (this.isSpent) return false;
    let entered = false;
    const turn = new Promise<void>((resolve) => {
      this.#waiting.push(() => {
        entered = !signal.aborted && this.reserve(mostUsd);
        const isSettled = entered || this.isSpent || signal.aborted;
        if (isSettled) resolve();
        return isSettled;
      });
    });
    await unlessAborted(turn, signal).catch(() => {});
    return entered;
  }

  /** For a cost that had no reservation. */
  pay(costUsd: number): void {
    this.spentUsd += costUsd;
    this.#outer?.pay(costUsd);
  }

  /** Ends what `enter` began. */
  leave(mostUsd: number, costUsd: number): void {
    this.#outer?.leave(mostUsd, costUsd);
    this.spentUsd += costUsd;
    this.#reservedUsd = --this.#inFlight ? this.#reservedUsd - mostUsd : 0;
    while (this.#waiting[0]?.()) this.#waiting.shift();
  }
}
