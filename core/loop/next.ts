// What comes next, as a pure function of the state.
import type { Message } from "@anthropic-ai/sdk/resources/messages";
import { plural } from "../base/text.ts";
import type { Budget } from "./budget.ts";
import { summaryReach } from "./compaction.ts";
import type { Gate, Model, ModelTraits } from "./ports.ts";
import { afterSetback, MAX_SECOND_TRIES } from "./recovery.ts";
import { maxTokensOf, uses } from "./request.ts";
import { nextCalls } from "./schedule.ts";
import { isPaused, isQueued, modelOf, type State } from "./state.ts";
import { endAs, type Step, toRecord } from "./step.ts";

const MAX_PAUSES = 10;
const SUMMARISE_AT = 0.85;

/** What holds for one run. */
export interface Terms {
  traits: Model["traits"];
  gate: Gate;
  maxSteps: number;
  /** `state.rounds` when the run began. */
  firstRound: number;
  budget: Budget;
  /** What is wrong with an answer, if anything. */
  problemWith?(answer: string): string | undefined;
}

export function next(state: State, terms: Terms): Step {
  // Its reply may have been paid for already, so it is collected whatever the budget.
  if (isQueued(state) && terms.traits(modelOf(state)).batched) {
    return { do: "request", summarises: state.request!.summarises };
  }
  const step = whatIsDue(state, terms);
  return step.do !== "end" && terms.budget.isSpent ? { do: "end", outcome: terms.budget.outcome } : step;
}

function whatIsDue(state: State, terms: Terms): Step {
  const traits = terms.traits(modelOf(state));
  if (state.open.length) return withOpenCalls(state, terms);
  if (state.setback) return afterSetback(state, state.setback, traits);
  if (state.reply) return afterReply(state, state.reply, terms);
  return beforeRequest(state, traits);
}

function withOpenCalls(state: State, { maxSteps, firstRound, gate }: Terms): Step {
  if (state.tries.cutOffs > MAX_SECOND_TRIES) {
    return endAs(
      "cut_off",
      "Claude's tool calls keep being cut off. Raise the maxTokens setting, or ask for less at once.",
    );
  }
  if (state.rounds - firstRound >= maxSteps) {
    return endAs(
      "max_steps",
      `Claude still wants tools after ${plural(maxSteps, "step")}. Raise the maxSteps setting to go on.`,
    );
  }
  return nextCalls(state, gate);
}

const schemaInWords = ({ job }: State): string =>
  `JSON alone, matching this schema: ${JSON.stringify(job.output?.schema)}`;

function afterReply(state: State, reply: Message, { traits, problemWith }: Terms): Step {
  if (isPaused(reply)) {
    return state.tries.pauses > MAX_PAUSES ? endAs("api_error", "The API keeps pausing this turn.") : { do: "request" };
  }
  if (reply.stop_reason === "max_tokens") {
    const resumed = state.outcome !== undefined;
    if (resumed) return toRecord({ type: "nudge", why: "continue", text: "Continue exactly where you were cut off." });
    const limit = maxTokensOf(state, traits(modelOf(state)));
    return endAs("cut_off", `The answer was cut off at ${limit} tokens. Raise the maxTokens setting.`);
  }
  const problem = problemWith?.(state.job.answer);
  if (problem !== undefined) {
    if (state.tries.mends >= MAX_SECOND_TRIES) {
      return endAs("invalid_output", `The answer breaks the schema: ${problem}`);
    }
    // A gateway may have dropped the format, so that Claude has never seen it.
    const text = `That answer breaks the schema: ${problem}\nAnswer again, as ${schemaInWords(state)}`;
    return toRecord({ type: "nudge", why: "mend", text });
  }
  const unknown = state.job.unknown.filter(({ found }) => !found).map(({ name }) => name);
  if (unknown.length) {
    const writes = plural(unknown.length, "write");
    return endAs(
      "unknown_outcome",
      `${writes} had an unknown outcome (${unknown.join(", ")}). Check what took effect.`,
    );
  }
  return endAs("success", reply.stop_sequence ? `Stopped at ${JSON.stringify(reply.stop_sequence)}.` : undefined);
}

function beforeRequest(state: State, traits: ModelTraits): Step {
  const { job, media } = state;
  if (job.output && !uses(state, "output_format") && !job.described) {
    return toRecord({ type: "nudge", why: "format", text: `Give your final answer as ${schemaInWords(state)}` });
  }
  // Past 20 images the API lowers its pixel limit for all of them.
  if (media.count > (media.pixels > 2000 ? 20 : 100)) return toRecord({ type: "trim", what: "media", keep: 10 });
  const nearlyFull = state.contextTokens > SUMMARISE_AT * (state.window ?? traits.window);
  return { do: "request", summarises: nearlyFull ? summaryReach(state) : undefined };
}
