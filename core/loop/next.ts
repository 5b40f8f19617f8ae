// What comes next, as a pure function of the state.
import type { Message } from "@anthropic-ai/sdk/resources/messages";
import { textOf } from "../base/content.ts";
import type { Ending, Outcome } from "../base/outcome.ts";
import { plural } from "../base/text.ts";
import type { ToolTest } from "../rules/globs.ts";
import type { Discard, EntryOf, Event, Failure, Feature } from "./events.ts";
import { hasThinking, resultsIn } from "./history.ts";
import type { ModelTraits } from "./ports.ts";
import { maxTokensOf, uses } from "./request.ts";
import { type CallStep, nextCalls } from "./schedule.ts";
import { isOverflow, isPaused, type State } from "./state.ts";
import { summaryReach } from "./summary.ts";
import { type Budget, overBudget } from "./usage.ts";

const MAX_PAUSES = 10;
const MAX_SECOND_TRIES = 2;
const SUMMARISE_AT = 0.85;
const SHORTEST_CUT = 1000;

export type Step =
  | CallStep
  | { do: "request"; afterMs?: number; summarises?: number }
  | { do: "end"; outcome: Outcome };

/** What holds for one run. */
export interface Rules {
  traits: ModelTraits;
  allowed: ToolTest;
  maxSteps: number;
  /** `state.rounds` when the run began. */
  firstRound: number;
  budget?: Budget;
  /** What is wrong with an answer, if anything. */
  problemWith?(answer: string): string | undefined;
}

const end = (kind: Ending, message?: string): Step => ({ do: "end", outcome: { kind, message } });
const record = (event: Event): Step => ({ do: "record", event });

export function next(state: State, rules: Rules): Step {
  const step = whatIsDue(state, rules);
  const { budget } = rules;
  if (step.do === "end" || !budget || budget.spentUsd() < budget.limitUsd) return step;
  return { do: "end", outcome: overBudget(budget.limitUsd) };
}

function whatIsDue(state: State, rules: Rules): Step {
  if (state.open.length) return withOpenCalls(state, rules);
  if (state.setback) return afterSetback(state, state.setback);
  if (state.reply) return afterReply(state, state.reply, rules);
  return beforeRequest(state, rules);
}

function withOpenCalls(state: State, { maxSteps, firstRound, allowed }: Rules): Step {
  if (state.tries.cutOffs > MAX_SECOND_TRIES) {
    return end("cut_off", "Claude's tool calls keep being cut off. Raise --max-tokens, or ask for less at once.");
  }
  if (state.rounds - firstRound >= maxSteps) {
    return end("max_steps", `Claude still wants tools after ${plural(maxSteps, "step")}. Raise --max-steps to go on.`);
  }
  return nextCalls(state, allowed);
}

function afterReply(state: State, reply: Message, rules: Rules): Step {
  if (isPaused(reply)) {
    return state.tries.pauses > MAX_PAUSES ? end("api_error", "The API keeps pausing this turn.") : { do: "request" };
  }
  if (reply.stop_reason === "max_tokens") {
    const resumed = state.outcome !== undefined;
    if (resumed) return record({ type: "nudge", why: "continue", text: "Continue exactly where you were cut off." });
    return end("cut_off", `The answer was cut off at ${maxTokensOf(state, rules.traits)} tokens. Raise --max-tokens.`);
  }
  const problem = rules.problemWith?.(state.job.answer);
  if (problem !== undefined) {
    if (state.tries.mends >= MAX_SECOND_TRIES) return end("invalid_output", `The answer breaks the schema: ${problem}`);
    const text = `That answer breaks the schema: ${problem}\nAnswer again, with only the corrected JSON.`;
    return record({ type: "nudge", why: "mend", text });
  }
  const unknown = state.job.calls.filter(({ status }) => status === "unknown").map(({ name }) => name);
  if (unknown.length) {
    const writes = plural(unknown.length, "write");
    return end("unknown_outcome", `${writes} had an unknown outcome (${unknown.join(", ")}). Check what took effect.`);
  }
  return end("success", reply.stop_sequence ? `Stopped at ${JSON.stringify(reply.stop_sequence)}.` : undefined);
}

function beforeRequest(state: State, { traits }: Rules): Step {
  const { job, media } = state;
  if (job.output && !uses(state, "output_format") && !job.described) {
    const text = `Give your final answer as JSON alone, matching this schema: ${JSON.stringify(job.output.schema)}`;
    return record({ type: "nudge", why: "format", text });
  }
  // Past 20 images the API lowers its pixel limit for all of them.
  if (media.count > (media.pixels > 2000 ? 20 : 100)) return record({ type: "trim", what: "media", keep: 10 });
  const nearlyFull = state.contextTokens > SUMMARISE_AT * (state.window ?? traits.window);
  return { do: "request", summarises: nearlyFull ? summaryReach(state) : undefined };
}

function afterSetback(state: State, response: EntryOf<"response">): Step {
  const { failure, discarded, message } = response,
    again: Step = { do: "request", summarises: state.request?.summarises };
  if (failure?.retryInMs !== undefined) return { ...again, afterMs: failure.retryInMs };
  const remedy = failure && remedyFor(state, failure);
  if (remedy) return record(remedy);
  if (isOverflow(response)) return makeRoom(state, failure?.message ?? "The context window is full.");
  if (failure) return failure.kind === "aborted" ? again : end("api_error", failure.message);
  switch (discarded) {
    case "refusal": {
      const details = [message!.stop_details?.category, message!.stop_details?.explanation].filter(Boolean).join(": ");
      return end("refusal", `Claude refused${details && ` (${details})`}. Reword the request, or try another model.`);
    }
    case "schema":
      return state.tries.schema > MAX_SECOND_TRIES
        ? end("invalid_output", "The API could not meet the schema.")
        : again;
    case "unknown_stop":
      return end("api_error", `The reply ended for an unknown reason (${message!.stop_reason}), so nothing was run.`);
    case "empty":
      return end("api_error", "The history needs summarising, and Claude gave no summary.");
    default:
      return again;
  }
}

/** A change that may get a refused request accepted. Each can be made only once. */
function remedyFor(state: State, { kind, message }: Failure): Event | undefined {
  if (kind === "thinking" && hasThinking(state.messages)) return { type: "trim", what: "thinking" };
  if ((kind === "media" || kind === "too_large") && state.media.count) {
    return { type: "trim", what: "media", keep: kind === "media" ? 0 : state.media.count >> 1 };
  }
  if (kind !== "bad_request") return undefined;
  // Gateways word a refusal as they like, so tool search, the rarest of these, is given up on any.
  const signs: [Feature, RegExp][] = [
    ["cache_control", /cache_control/],
    ["output_format", /output_config|output.format|schema/i],
    ["tool_search", /(?:)/],
  ];
  const [without] = signs.find(([feature, sign]) => uses(state, feature) && sign.test(message)) ?? [];
  return without && { type: "fallback", without };
}

function makeRoom(state: State, cause: string): Step {
  const summarises = summaryReach(state);
  if (summarises) return { do: "request", summarises };
  const longest = resultsIn(state.messages).reduce((most, content) => Math.max(most, textOf(content).length), 0);
  if (longest > 2 * SHORTEST_CUT) return record({ type: "trim", what: "results", chars: longest >> 1 });
  if (state.media.count) return record({ type: "trim", what: "media", keep: 0 });
  return end("too_long", `${cause} Nothing is left to summarise: shorten the prompt, or use fewer tools.`);
}

/** Why this reply must stay out of the history, if it must. */
export function whyDiscard(state: State, reply: Message, traits: ModelTraits): Discard | undefined {
  if (reply.stop_reason === "refusal") return "refusal";
  if (reply.stop_reason === "model_context_window_exceeded") return "context_full";
  if (reply.stop_reason === "schema_enforcement_failed") return "schema";
  if (state.request?.summarises) return textOf(reply.content).trim() ? undefined : "empty";
  if (reply.stop_reason === "max_tokens") {
    const canRaise = maxTokensOf({ ...state, raised: true }, traits) > maxTokensOf(state, traits);
    return canRaise && reply.content.some(({ type }) => type === "tool_use") ? "cut_off_call" : undefined;
  }
  const known = isPaused(reply) || ["end_turn", "stop_sequence", "tool_use"].includes(reply.stop_reason ?? "");
  return known ? undefined : "unknown_stop";
}
