// `--cluster` for `run` and `batch`, and `logs fetch`.
import type { JsonObject } from "../../core/base/json.ts";
import { outcomeOf, usageError } from "../../core/base/outcome.ts";
import { lostRecord, type RowRunner } from "../../core/batch/batch.ts";
import type { RunOptions } from "../../core/loop/conversation.ts";
import type { Entry } from "../../core/loop/events.ts";
import { type Result, resultOf } from "../../core/loop/result.ts";
import { newState } from "../../core/loop/state.ts";
import { Cluster } from "../../core/restate/client.ts";
import { copyJournal } from "../../core/restate/copy.ts";
import type { Job } from "../../core/restate/protocol.ts";
import { journalFile } from "../../core/store/files/folder.ts";
import type { JobFlags } from "../flags.ts";
import { conversationOptions } from "../options.ts";
import { stopper } from "../signals.ts";
import { flagWords } from "../ui/hints.ts";
import { print, screen, warn } from "../ui/report.ts";

function jobOf(flags: JobFlags, { schema }: RunOptions): Job {
  const [workers] = flagWords(flags, ["mcpConfig", "stdio", "url", "allow", "toolTimeout", "maxRetries"]);
  if (workers) {
    throw usageError(`${workers} cannot go with --cluster. Give it to "toolloop worker": a job cannot set it.`);
  }
  const { allow: _, ...settings } = conversationOptions(flags), { maxSteps, maxBudgetUsd } = flags;
  return { settings, schema: schema as JsonObject | undefined, maxSteps, maxBudgetUsd };
}

const fetchInto = async (cluster: Cluster, id: string, flags: Pick<JobFlags, "log" | "logDir">): Promise<Entry[]> =>
  await copyJournal(id, await cluster.journal(id), flags.log === false ? undefined : flags.logDir, warn);

export async function runOnCluster(
  resume: string | undefined,
  prompt: string | undefined,
  flags: JobFlags,
  options: RunOptions & { signal: AbortSignal },
  onEvent: (entry: Entry) => void,
): Promise<Result> {
  const cluster = new Cluster(flags.cluster!, options.signal), id = resume ?? crypto.randomUUID();
  const job = { ...jobOf(flags, options), prompt, timeoutMs: flags.timeout && flags.timeout * 1000 };
  const latest = resume === undefined ? undefined : await cluster.latest(id);
  if (resume && !latest) throw usageError(`The cluster has no conversation ${id}.`);
  if (!latest) await cluster.submit(id, 0, job);
  screen.status(() => `Running ${id} on the cluster`);
  try {
    const result = await (latest ? cluster.goOn(id, latest, job, options.decision) : cluster.result(id, 0, 0));
    (await fetchInto(cluster, id, flags)).forEach(onEvent);
    return result;
  } catch (error) {
    const { kind, message } = outcomeOf(error);
    if (kind === "usage") throw error;
    const outcome = { kind, message: `${message} The run itself may still be going on the cluster.` };
    return resultOf({ ...newState(), id }, outcome, performance.now());
  } finally {
    screen.status();
  }
}

export function clusterRunner(flags: JobFlags, run: RunOptions): RowRunner {
  const settings = jobOf(flags, run);
  return async ({ sessionId: id, prompt, begun, decision, budget, signal, onBegun }) => {
    const cluster = new Cluster(flags.cluster!, signal!), latest = await cluster.latest(id);
    const job = { ...settings, maxBudgetUsd: budget && Math.max(0, budget.limitUsd - budget.spentUsd()) };
    if (begun && !latest) throw lostRecord("on this cluster");
    if (!latest) await cluster.submit(id, 0, { ...job, prompt });
    const stillWaits = decision?.calls?.every((call) => latest?.waiting?.includes(call));
    const result =
      await (latest ? cluster.goOn(id, latest, job, stillWaits ? decision : undefined) : cluster.result(id, 0, 0));
    if (result.session_id) onBegun();
    await fetchInto(cluster, id, flags);
    return result;
  };
}

export async function fetchJournal(id: string, flags: Pick<JobFlags, "cluster" | "logDir">): Promise<number> {
  if (!flags.cluster) throw usageError("Name the cluster with --cluster URL.");
  const cluster = new Cluster(flags.cluster, stopper().signal);
  if (!/^[\w-]+$/.test(id) || !await cluster.latest(id)) {
    throw usageError(`The cluster has no conversation ${id}. Give its whole id.`);
  }
  await fetchInto(cluster, id, flags);
  print(journalFile(flags.logDir, id));
  return 0;
}
