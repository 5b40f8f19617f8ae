// `logs prune` and `logs fetch`: what the record holds.
import { usageError } from "../../../core/base/outcome.ts";
import { plural } from "../../../core/base/text.ts";
import { prune } from "../../../core/batch/prune.ts";
import { journalFile } from "../../../core/store/files/folder.ts";
import { onlyWarnings, optionsFrom, withAgent } from "../../agent.ts";
import type { Flags } from "../../flags.ts";
import { withRecords } from "../../record.ts";
import { stopper } from "../../signals.ts";
import { print, printJson } from "../../ui/report.ts";
import { parseWhen } from "../../when.ts";

export function pruneOld(flags: Flags<"prune">): Promise<number> {
  const { olderThan = "30d", dryRun = false } = flags;
  const before = parseWhen(olderThan, "--older-than");
  return withRecords(flags, async ({ store, agents }) => {
    const { removed, kept } = await prune(store, before, { agents, dryRun });
    if (flags.format === "json") printJson({ removed, kept, dry_run: dryRun });
    else {
      print(`${dryRun ? "Would remove" : "Removed"} ${plural(removed.length, "conversation")}.`);
      const why = "wait for a decision, are in use, are damaged or belong to an unfinished batch";
      if (kept.length) print(`Kept these, which ${why}:\n  ${kept.join("\n  ")}`);
    }
    return 0;
  });
}

export async function fetchFromCluster(flags: Flags<"fetch">, id: string): Promise<number> {
  if (!flags.cluster) throw usageError("Name the cluster with --cluster URL.");
  const [{ Cluster }, { fetchJournal }] = await Promise.all([
    import("../../../core/restate/client.ts"),
    import("../../../core/restate/jobs.ts"),
  ]);
  const cluster = new Cluster(flags.cluster, stopper().signal);
  if (!/^[\w-]+$/.test(id) || !await cluster.latest(id)) {
    throw usageError(`The cluster has no conversation ${id}. Give its whole id.`);
  }
  const options = await optionsFrom(flags, { withServers: false });
  await withAgent({ ...options, ...onlyWarnings }, (agent) => fetchJournal(agent, cluster, id));
  print(options.store ? id : journalFile(options.logDir!, id));
  return 0;
}
