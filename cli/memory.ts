// Left alone, each runtime lets garbage grow to several times what is in use.
import process from "node:process";

const { gc } = globalThis as { gc?(): void };

/** Only the binary is built to allow this from its start. Elsewhere it does nothing. */
export const collectGarbage = (): void => gc?.();

/** Gives a `collectGarbage` that works on Deno and Node too, which is worth its cost in a long job. */
export async function garbageCollector(): Promise<() => void> {
  if (gc || process.versions.bun) return collectGarbage;
  (await import("node:v8")).setFlagsFromString("--expose-gc");
  return (await import("node:vm")).runInNewContext("gc");
}
