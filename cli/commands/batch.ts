import { usageError } from "../../core/base/outcome.ts";
import { Batch } from "../../core/batch/batch.ts";
import { kindOf } from "../../core/batch/pool.ts";
import { oneLine } from "../../core/views/format.ts";
import { checkFitsCluster, checkRoad, onlyWarnings, optionsFrom, settlementFrom, withAgent } from "../agent.ts";
import type { Flags } from "../flags.ts";
import { keepCollectingGarbage } from "../memory.ts";
import { stopper } from "../signals.ts";
import { summarise } from "../ui/batch_report.ts";
import { screen, showProgress, warn } from "../ui/report.ts";

const FAILURES_SHOWN = 10;

export async function batch(flags: Flags<"batch">, template?: string): Promise<number> {
  // The flags' limits are on the whole batch. An agent file's are on each row.
  const { input, outputFile: output, row: rows, listing, cluster, maxBudgetUsd, timeoutMs, ...rowFlags } = flags;
  const { signal } = stopper(timeoutMs);
  const settlement = settlementFrom(flags);
  if (input === undefined || output === undefined) throw usageError("A batch needs --input FILE and --output FILE.");
  if (flags.noLog) throw usageError("--no-log cannot go with batch, which resumes from the record.");
  if ((rows || listing) && !settlement) throw usageError("--row and --listing go with --approve or --reject.");
  if (cluster) checkFitsCluster(flags);

  const options = await optionsFrom(rowFlags, { withServers: !cluster });
  return await withAgent({ ...options, ...onlyWarnings }, async (agent) => {
    if (!cluster) await checkRoad(agent);
    const { idField, key, attach, vars, parallel, limit, maxErrors, economy } = flags;
    const work = await Batch.open(agent, input, {
      ...{ prompt: template, output, idField, key, attach, vars, limit, cluster },
      ...{ parallel, maxErrors, maxBudgetUsd, economy, signal },
      decision: settlement && { ...settlement, rows, listing },
    });
    try {
      const startedAt = Date.now();
      await runRows(work);
      work.writeOutput();
      return summarise(agent, work, flags, template, Date.now() - startedAt);
    } finally {
      work.close();
    }
  });
}

async function runRows(work: Batch): Promise<void> {
  await keepCollectingGarbage();
  let failures = 0;
  showProgress(work.pool, "row");
  for await (const result of work.run()) {
    if (kindOf(result) === "failed" && ++failures <= FAILURES_SHOWN) {
      warn(oneLine(`Row ${result.id}: ${result.error}`, 300));
    }
  }
  screen.status();
}
