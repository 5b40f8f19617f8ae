// An agent's jobs, run on a cluster, with each journal copied into the agent's own store.
import type { Agent } from "../agent.ts";
import { isString } from "../base/json.ts";
import { endingOf, errorOf, outcomeOf, usageError } from "../base/outcome.ts";
import { fill } from "../base/template.ts";
import { lostRecord, type RemoteRow, type RowJob, type RowRequest } from "../batch/runner.ts";
import { type Prices, resolveModel, traitsOf } from "../claude/models.ts";
import { DEFAULTS, within } from "../definition.ts";
import type { Entry } from "../loop/events.ts";
import { fold } from "../loop/fold.ts";
import { DEFAULT_MAX_TOKENS } from "../loop/request.ts";
import { type Result, resultOf } from "../loop/result.ts";
import { newState } from "../loop/state.ts";
import { checkIsSame, checkIsSamePrompt } from "../opening.ts";
import type { OpenOptions, RunOptions } from "../options.ts";
import { copyJournal } from "../store/copy.ts";
import { checkedPrompt } from "../tools/media.ts";
import type { Wiring } from "../wiring.ts";
import { Cluster } from "./client.ts";
import type { ClusterJob } from "./protocol.ts";

/** What the agent says about a job. Its servers, and what it allows, are for the workers to say. */
function settingsOfJob({ options, outputSchema }: Wiring): NonNullable<ClusterJob["settings"]> {
  const rules = options.rules?.filter((rule) => rule.allow === undefined);
  return { ...within(options, "conversation", "run"), rules, output: outputSchema };
}

/** Gives the entries that the store lacked. */
export async function fetchJournal(
  { wiring }: Agent,
  cluster: Cluster,
  id: string,
  entries?: Entry[],
): Promise<Entry[]> {
  const logs = wiring.textLogs(id, wiring.options.onEvent ?? (() => {}));
  return await copyJournal(wiring.store, id, entries ?? await cluster.journal(id), logs);
}

/** A key stands for one prompt and one set of variables, on a cluster too. */
async function checkIsSameJob(agent: Agent, cluster: Cluster, id: string, { prompt, vars }: ClusterJob): Promise<void> {
  const state = fold(await cluster.journal(id));
  const { scrub } = agent.wiring.tools;
  checkIsSame(state, { id, home: "cluster", vars: scrub(vars) });
  if (prompt !== undefined && state.opener !== undefined) {
    checkIsSamePrompt(state, isString(prompt) ? scrub(prompt) : checkedPrompt(prompt));
  }
}

export interface ClusterRun extends RowRequest, Pick<RunOptions, "decision">, Pick<OpenOptions, "onEvent"> {
  url: string;
  resume?: string;
  signal: AbortSignal;
  onSubmitted?(id: string): void;
}

export async function runOnCluster(
  agent: Agent,
  { url, resume, signal, decision, onEvent, onSubmitted, ...request }: ClusterRun,
): Promise<Result> {
  const { wiring } = agent;
  const { key, vars } = request;
  const startedAt = performance.now();
  const cluster = new Cluster(url, signal, { stallMs: wiring.options.stallMs, onEvent });
  const id = resume ?? (key === undefined ? crypto.randomUUID() : wiring.idOfKey(key));
  const prompt = request.prompt ?? (resume || decision ? undefined : fill(wiring.options.prompt, vars ?? {}));
  const job = { prompt, key, vars, settings: settingsOfJob(wiring) };
  const latest = resume === undefined && key === undefined ? undefined : await cluster.latest(id);
  if (!latest && (resume || decision)) throw usageError(`The cluster has no conversation ${id}.`);
  // The cluster forgets a run after 30 days, and the copy here then shows that it has run.
  if (
    !latest && key !== undefined &&
    (await wiring.store?.wasPruned(id) || [...await wiring.store?.read(id) ?? []].length)
  ) {
    throw usageError(
      `The job with the key "${key}" has run, and is not on this cluster. It is not run again: use a new key.`,
    );
  }
  if (latest && key !== undefined) await checkIsSameJob(agent, cluster, id, job);
  if (!latest) await cluster.submit(id, 0, job);
  onSubmitted?.(id);
  try {
    const again = key === undefined ? job : { ...job, prompt: undefined };
    const result = await (latest ? cluster.goOn(id, latest, again, decision) : cluster.result(id, 0, 0));
    for (const entry of await fetchJournal(agent, cluster, id)) onEvent?.(entry);
    return result;
  } catch (error) {
    const { kind, message } = outcomeOf(error);
    if (kind === "usage") throw error;
    const outcome = {
      kind,
      message: signal.aborted ? `${message} The run itself may still be going on the cluster.` : message,
    };
    return resultOf({ ...newState(), id }, outcome, performance.now() - startedAt);
  }
}

/** A worker tells what a row cost only when its run ends, so each run is given a share of the budget, and no more. */
export function clusterRows(agent: Agent, url: string): RemoteRow {
  const settings = settingsOfJob(agent.wiring);
  const { mostUsd, maxOutput } = traitsOf(
    resolveModel(settings.model ?? DEFAULTS.model),
    agent.wiring.options.prices as Prices ?? {},
  );
  const requestUsd = mostUsd?.(0, settings.maxTokens ?? Math.min(DEFAULT_MAX_TOKENS, maxOutput)) ?? 0;

  async function runOnce(request: RowRequest, row: RowJob, maxBudgetUsd: number | undefined): Promise<Result> {
    const { sessionId: id, begun, decision, batch, signal } = row;
    const cluster = new Cluster(url, signal, agent.wiring.options);
    const latest = await cluster.latest(id);
    const job = { ...request, batch, settings: { ...settings, maxBudgetUsd } };
    if (begun && !latest) throw lostRecord("on this cluster");
    if (latest && !begun && request.key !== undefined) await checkIsSameJob(agent, cluster, id, job);
    if (!latest) await cluster.submit(id, 0, job);
    const stillWaits = decision?.calls?.every((call) => latest?.waiting?.includes(call));
    const result =
      await (latest
        ? cluster.goOn(id, latest, { ...job, prompt: undefined }, stillWaits ? decision : undefined)
        : cluster.result(id, 0, 0));
    if (result.session_id) row.onBegun();
    await fetchJournal(agent, cluster, id);
    return result;
  }

  return async (request, row) => {
    const { budget, signal } = row;
    const own = settings.maxBudgetUsd ?? Infinity;
    let countedUsd = row.countedUsd;
    while (true) {
      // A run may pass its share by one request.
      if (!await budget.enter(2 * requestUsd, signal)) throw signal.aborted ? signal.reason : errorOf(budget.outcome);
      const share = budget.isLimited
        ? Math.min(requestUsd || Infinity, budget.limitUsd - budget.spentUsd, own)
        : settings.maxBudgetUsd;
      const before = countedUsd;
      try {
        const result = await runOnce(request, row, share);
        countedUsd = result.total_cost_usd ?? 0;
        const usedOnlyItsShare = budget.isLimited && countedUsd - row.countedUsd < own &&
          budget.spentUsd + countedUsd - before < budget.limitUsd;
        if (endingOf(result) !== "max_budget" || !usedOnlyItsShare) return result;
      } finally {
        budget.leave(2 * requestUsd, countedUsd - before);
      }
    }
  };
}
