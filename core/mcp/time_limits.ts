// How long one call to a server may take.
import type { RequestOptions } from "@modelcontextprotocol/client";
import { MAX_TIMER_MS } from "../base/abort.ts";
import type { CallContext } from "../loop/toolset.ts";

const SILENCE_MS = 120_000;
const TOTAL_MS = 3_600_000;

export interface TimeLimits {
  options: RequestOptions & { signal: AbortSignal };
  clear(): void;
}

/** The limit on silence starts again with each sign of progress, and waits while a person is being asked. */
export function timeLimits(
  { signal, onProgress }: Pick<CallContext, "signal" | "onProgress">,
  { silenceMs = SILENCE_MS, totalMs = Math.max(TOTAL_MS, silenceMs) }: { silenceMs?: number; totalMs?: number },
  isAsking: () => boolean,
): TimeLimits {
  const limit = new AbortController();
  const silence = setTimeout(() => {
    if (isAsking()) silence.refresh();
    else limit.abort(`Timed out after ${silenceMs / 1000} s, and was cancelled.`);
  }, Math.min(silenceMs, MAX_TIMER_MS));
  const cancel = () => limit.abort("The call was cancelled.");
  signal.addEventListener("abort", cancel);
  return {
    options: {
      signal: limit.signal,
      timeout: Math.min(totalMs, MAX_TIMER_MS),
      onprogress(progress) {
        silence.refresh();
        onProgress?.(progress);
      },
    },
    clear() {
      clearTimeout(silence);
      signal.removeEventListener("abort", cancel);
    },
  };
}
