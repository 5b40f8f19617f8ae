// One row's conversation, in this process.
import type { Agent } from "../agent.ts";
import { type Outcome, usageError } from "../base/outcome.ts";
import type { Chat } from "../chat.ts";
import { Budget } from "../loop/budget.ts";
import type { Attempt, Header } from "../loop/events.ts";
import type { Model } from "../loop/ports.ts";
import type { View } from "../loop/recorder.ts";
import type { Result } from "../loop/result.ts";
import type { Run } from "../loop/run.ts";
import { isQueued, modelOf, type State } from "../loop/state.ts";
import type { OpenOptions, Prompt, RunOptions } from "../options.ts";
import type { Variation } from "../wiring.ts";

/** What the batch gives a row to run with. */
export interface RowJob extends Pick<RunOptions, "decision"> {
  sessionId: string;
  /** Its record must exist: starting it afresh could repeat a write. */
  begun: boolean;
  /** What the batch already knows it to have cost. */
  countedUsd: number;
  batch: Header["batch"];
  budget: Budget;
  signal: AbortSignal;
  /** Absent on a cluster. */
  model?: Model;
  cachesHistory: Run["cachesHistory"];
  onBegun(): void;
  /** A request has been answered. `fatal` says why no other row can succeed either. */
  onResponse(state: State, fatal?: Outcome): void;
}

export const lostRecord = (where: string): Error =>
  usageError(
    `This row was begun, but its record is not ${where}. It is not started again, as that could repeat a write.`,
  );

function fatalIn({ http: { status = 0 }, failure }: Attempt, state: State): Outcome | undefined {
  const { fallbackModel } = state.settings;
  const hasFallback = failure?.unavailable && fallbackModel && fallbackModel !== modelOf(state);
  const isHopeless = [401, 402, 403, 404].includes(status) || failure?.kind === "fatal" && [400, 429].includes(status);
  return failure && !failure.uncounted && isHopeless && !hasFallback
    ? { kind: "api_error", message: failure.message }
    : undefined;
}

/** Opens a row's conversation, with what it has cost so far put on the batch's bill. */
export async function openRow(
  agent: Agent,
  job: RowJob,
  request: OpenOptions,
  variation: Variation = {},
): Promise<Chat> {
  const { sessionId: id, batch, model, cachesHistory } = job;
  const view: View = (entry, state) => {
    if (entry.type === "request") job.onBegun();
    if (entry.type === "response") job.onResponse(state, fatalIn(entry, state));
  };
  const header = { id, batch, ...variation.header };
  const chat = await agent.chat(request, {
    ...variation,
    header,
    ports: { model, ...variation.ports },
    view,
    cachesHistory,
  });
  job.budget.pay(Math.max(0, (chat.costUsd ?? 0) - job.countedUsd));
  return chat;
}

/** The agent's own cost limit is for each row, within the batch's. Over Message Batches it spans the row's runs. */
export function rowBudget({ wiring }: Agent, { state }: Chat, { budget }: RowJob): Budget {
  return new Budget(wiring.options.maxBudgetUsd, isQueued(state) ? state.job.costUsd ?? 0 : 0, budget);
}

/** What starts a row. One that has begun needs only its key. */
export interface RowRequest extends Pick<OpenOptions, "key" | "vars"> {
  prompt?: Prompt;
}

export type RemoteRow = (request: RowRequest, job: RowJob) => Promise<Result>;
