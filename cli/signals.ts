import process from "node:process";
import { timeLimit } from "../core/base/abort.ts";
import { ToolloopError } from "../core/base/outcome.ts";

export const interruption = (): ToolloopError => new ToolloopError("interrupted", "Interrupted.");

/**
 * Aborts on a signal or at the time limit, so that the command can record its end and let its servers finish.
 * A second Ctrl-C exits at once, which kills them.
 */
export function stopper(timeoutMs?: number, takesInterrupt?: () => boolean): AbortController {
  const stop = new AbortController();
  process.on("SIGINT", () => {
    if (stop.signal.aborted) process.exit(130);
    if (!takesInterrupt?.()) stop.abort(interruption());
  });
  for (const signal of process.platform === "win32" ? [] : ["SIGTERM", "SIGHUP"]) {
    process.on(signal, () => stop.abort(new ToolloopError("terminated", `Ended by ${signal}.`)));
  }
  if (timeoutMs) timeLimit(timeoutMs, stop).unref();
  return stop;
}
