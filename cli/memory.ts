// Left alone, each runtime lets garbage grow to several times what is in use.
import process from "node:process";

const { gc } = globalThis as { gc?(): void };

/** Only the binary is built to allow this from its start. Elsewhere it does nothing. */
export const collectGarbage = (): void => gc?.();

/** Spends about a twelfth of the process's working time in `collect`. */
function collectRegularly(collect: () => void): void {
  const workedMs = () => process.cpuUsage().user / 1000;
  let dueAt = 0;
  setInterval(() => {
    if (workedMs() < dueAt) return;
    const startedAt = performance.now();
    collect();
    dueAt = workedMs() + 11 * (performance.now() - startedAt);
  }, 100).unref();
}

/** For a long job, on Deno and Node too. */
export async function keepCollectingGarbage(): Promise<void> {
  if (process.versions.bun) return collectRegularly(collectGarbage);
  const { setFlagsFromString } = await import("node:v8");
  // A bound on the heap's growth costs less time than forced collections, but Deno ignores it.
  if (!process.versions.deno) return setFlagsFromString("--heap-growing-percent=30");
  setFlagsFromString("--expose-gc");
  collectRegularly((await import("node:vm")).runInNewContext("gc"));
}
