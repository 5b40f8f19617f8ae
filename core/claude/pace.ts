import { sleep, unlessAborted } from "../base/abort.ts";

/**
 * Paces the requests of all who share a client. A rate limit holds everyone back for the time that the API names, and
 * halves the requests in flight; successes then raise that number again.
 */
export class Pace {
  #resumeAt = 0;
  #limit = Infinity;
  #inFlight = 0;
  readonly #queue = new Set<() => void>();

  /** Resolves when a request may leave, or rejects with the signal's reason. Follow it with `leave`. */
  async enter(signal: AbortSignal): Promise<void> {
    while (this.#resumeAt > Date.now() || this.#inFlight >= this.#limit) {
      signal.throwIfAborted();
      if (this.#resumeAt > Date.now()) await sleep(this.#resumeAt - Date.now(), signal);
      else await unlessAborted(new Promise<void>((resolve) => this.#queue.add(resolve)), signal);
    }
    this.#inFlight++;
  }

  leave(rateLimitedForMs?: number): void {
    if (rateLimitedForMs === undefined) this.#limit += 1 / this.#limit;
    else {
      // Requests that were already in flight are refused together, and count as one sign.
      if (this.#resumeAt <= Date.now()) this.#limit = Math.max(1, Math.min(this.#limit, this.#inFlight) / 2);
      this.#resumeAt = Math.max(this.#resumeAt, Date.now() + rateLimitedForMs);
    }
    this.#inFlight--;
    for (const wake of this.#queue) wake();
    this.#queue.clear();
  }
}
