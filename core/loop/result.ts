import { ENDINGS, type Outcome, type Subtype } from "../base/outcome.ts";
import type { CallResult } from "./events.ts";
import type { Call } from "./ports.ts";
import {
  bare,
  newState,
  repeatsUnknown,
  type State,
  ticketOf,
  UNALLOWED,
  uncheckedWrites,
  waitingCalls,
} from "./state.ts";
import type { Usage } from "./usage.ts";

/** How a job went. Counts and costs cover all that followed its prompt, in earlier runs too. */
export interface Result<Output = unknown> {
  type: "result";
  subtype: Subtype;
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
  /** Of the whole conversation, until someone has checked them. */
  unknown_outcomes: Call[];
  waiting_calls: WaitingCall[];
}

export interface WaitingCall extends Call {
  /** Why it waits, as words that follow its name. */
  reason: string;
  rule: string | null;
  repeats_unknown: boolean;
}

export function describeWaiting(state: State): WaitingCall[] {
  return waitingCalls(state).map((call) => {
    const { reason, rule = null } = call.hold ?? UNALLOWED;
    return { ...bare(call), id: ticketOf(call), reason, rule, repeats_unknown: repeatsUnknown(state, call) };
  });
}

/** For a job that failed before it had a conversation. */
export const failedResult = (outcome: Outcome, ms = 0): Result => resultOf(newState(), outcome, ms);

/** One outcome decides both the exit code and the JSON. */
export function resultOf<Output>(state: State, outcome: Outcome, ms: number, output?: Output): Result<Output> {
  const { exit, subtype } = ENDINGS[outcome.kind];
  const { job } = state;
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
    tool_calls: job.calls.map((call) => ({ ...bare(call), status: call.status, duration_ms: call.ms })),
    unknown_outcomes: uncheckedWrites(state),
    waiting_calls: describeWaiting(state),
  };
}
