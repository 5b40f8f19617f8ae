// Left alone, each runtime lets garbage grow to several times what is in use.
import process from "node:process";

const { gc } = globalThis as { gc?(): void };

/** Only the binary is built to allow this from its start. Elsewhere it does nothing. */
export const collectGarbage = (): void => gc?.();

async function exposedCollector(): Promise<() => void> {
  (await import("node:v8")).setFlagsFromString("--expose-gc");
  return (await import("node:vm")).runInNewContext("gc");
}

/** For a long job, on Deno and Node too. It takes about a twelfth of the time that the process works. */
export async function keepCollectingGarbage(): Promise<void> {
  const collect = gc || process.versions.bun ? collectGarbage : await exposedCollector();
  const workedMs = () => process.cpuUsage().user / 1000;
  let dueAt = 0;
  setInterval(() => {
    if (workedMs() < dueAt) return;
    const startedAt = performance.now();
    collect();
    dueAt = workedMs() + 11 * (performance.now() - startedAt);
  }, 100).unref();
}
