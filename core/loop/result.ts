import { ENDINGS, type Outcome } from "../base/outcome.ts";
import type { CallResult } from "./events.ts";
import type { Call } from "./ports.ts";
import { repeatsUnknown } from "./schedule.ts";
import { type State, waitingCalls } from "./state.ts";
import type { Usage } from "./usage.ts";

/** How a job went. Counts and costs cover all that followed its prompt, in earlier runs too. */
export interface Result<Output = unknown> {
  type: "result";
  subtype: typeof ENDINGS[Outcome["kind"]]["subtype"];
  is_error: boolean;
  exit_code: number;
  /** The cause and the next step, when `is_error`. */
  error: string | null;
  /** Claude's answer, or as much of it as there is. */
  result: string;
  structured_output: Output | null;
  session_id: string | null;
  num_turns: number;
  duration_ms: number;
  total_cost_usd: number | null;
  usage: Usage;
  tool_calls: (Call & { status: CallResult["status"]; duration_ms: number })[];
  unknown_outcomes: Call[];
  waiting_calls: (Call & { repeats_unknown: boolean })[];
}

/** One outcome decides both the exit code and the JSON. */
export function resultOf<Output>(state: State, outcome: Outcome, ms: number, output?: Output): Result<Output> {
  const { exit, subtype } = ENDINGS[outcome.kind], { job } = state;
  const unknown = [
    ...job.calls.filter(({ status }) => status === "unknown"),
    ...state.open.filter(({ started, result }) => started === "write" && !result),
  ];
  return {
    type: "result",
    subtype,
    is_error: exit !== 0,
    exit_code: exit,
    error: exit ? outcome.message ?? subtype : null,
    result: state.open.length ? "" : job.answer,
    structured_output: output ?? null,
    session_id: state.id || null,
    num_turns: job.replies,
    duration_ms: Math.round(ms),
    total_cost_usd: job.costUsd === null ? null : Number(job.costUsd.toFixed(8)),
    usage: job.usage,
    tool_calls: job.calls.map(({ ms, ...call }) => ({ ...call, duration_ms: ms })),
    unknown_outcomes: unknown.map(({ id, name, input }) => ({ id, name, input })),
    waiting_calls: waitingCalls(state).map(({ id, name, input }) => (
      { id, name, input, repeats_unknown: repeatsUnknown(state, { id, name, input }) }
    )),
  };
}
