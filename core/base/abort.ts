import { type Outcome, outcomeOf, ToolloopError } from "./outcome.ts";

/** Settles as `work` does, or rejects with the signal's reason as soon as it aborts. */
export function unlessAborted<T>(work: T | Promise<T>, signal: AbortSignal): Promise<T> {
  return new Promise((resolve, reject) => {
    const abort = () => reject(signal.reason);
    if (signal.aborted) abort();
    else signal.addEventListener("abort", abort, { once: true });
    Promise.resolve(work).then(resolve, reject).finally(() => signal.removeEventListener("abort", abort));
  });
}

/** Longer than this, a timer fires at once. */
export const MAX_TIMER_MS = 2 ** 31 - 1;

export const timeoutError = (ms: number): ToolloopError =>
  new ToolloopError("timeout", `The time limit of ${ms / 1000} s was reached. Raise the timeoutMs setting to go on.`);

export const timeLimit = (ms: number, stop: AbortController): ReturnType<typeof setTimeout> =>
  setTimeout(() => stop.abort(timeoutError(ms)), Math.min(ms, MAX_TIMER_MS));

export function abortOutcome(reason: unknown): Outcome {
  if (reason instanceof ToolloopError) return outcomeOf(reason);
  const timedOut = reason instanceof Error && reason.name === "TimeoutError";
  return timedOut ? { kind: "timeout", message: "Timed out." } : { kind: "interrupted", message: "Interrupted." };
}

/** Resolves early when the signal aborts. */
export async function sleep(ms: number, signal?: AbortSignal): Promise<void> {
  let timer: ReturnType<typeof setTimeout> | undefined;
  const elapsed = new Promise((resolve) => timer = setTimeout(resolve, ms));
  await (signal ? unlessAborted(elapsed, signal).catch(() => {}) : elapsed);
  clearTimeout(timer);
}

export const whenAborted = (signal: AbortSignal): Promise<void> =>
  unlessAborted(new Promise<void>(() => {}), signal).catch(() => {});

export type Awaitable<T> = T | Promise<T>;

/** Fails as `Promise.all` does, but only once none of the work is still running. */
export async function allSettledOrThrow(work: Promise<unknown>[]): Promise<void> {
  for (const end of await Promise.allSettled(work)) if (end.status === "rejected") throw end.reason;
}
