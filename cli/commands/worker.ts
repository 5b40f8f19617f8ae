import { usageError } from "../../core/base/outcome.ts";
import { plural } from "../../core/base/text.ts";
import { work } from "../../core/restate/worker.ts";
import { isLoopback } from "../../core/system/network.ts";
import { checkRoad, onlyWarnings, optionsFrom, withAgent } from "../agent.ts";
import type { Flags } from "../flags.ts";
import { stopper } from "../signals.ts";
import { screen, warn } from "../ui/report.ts";

export async function worker(flags: Flags<"worker">): Promise<number> {
  const { host = "127.0.0.1", port = 9080, identityKeys } = flags;
  const { signal } = stopper();
  if (!identityKeys && !isLoopback(host)) {
    throw usageError(
      `Anyone who can reach ${host} could run this worker's tools. Give --identity-key, from Restate's start-up log.`,
    );
  }
  if (identityKeys?.some((key) => !/^publickeyv1_\w{40,}$/.test(key))) {
    throw usageError("--identity-key takes the whole publickeyv1_… from Restate's start-up log.");
  }
  const onListening = (address: string, tools: number) =>
    screen.note(`Serving ${plural(tools, "tool")} for Restate at ${address}`);
  // Restate holds the journals, so a worker has no use for a folder of them.
  return await withAgent({ ...await optionsFrom(flags), ...onlyWarnings, logDir: undefined }, async (agent) => {
    await checkRoad(agent);
    await work(agent, { host, port, identityKeys, signal, onListening, warn });
    return 0;
  });
}
