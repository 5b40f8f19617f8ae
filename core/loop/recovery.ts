// What to do about a request that failed, or a reply that cannot be used.
import type { Message } from "@anthropic-ai/sdk/resources/messages";
import { textOf } from "../base/content.ts";
import { summaryReach } from "./compaction.ts";
import type { Discard, EntryOf, Event, Failure, Feature } from "./events.ts";
import { hasThinking, resultsIn } from "./history.ts";
import type { ModelTraits } from "./ports.ts";
import { maxTokensOf, uses } from "./request.ts";
import { callsOf, isOverflow, isPaused, isWhole, modelOf, type State } from "./state.ts";
import { endAs, type Step, toRecord } from "./step.ts";

export const MAX_SECOND_TRIES = 2;
const SHORTEST_CUT = 1000;
const FEWEST_TOKENS = 1024;

/** Why this reply must stay out of the history, if it must. */
export function whyDiscard(state: State, reply: Message, traits: ModelTraits): Discard | undefined {
  const hasText = !!textOf(reply.content).trim();
  const hasCalls = callsOf(reply).length > 0;
  if (reply.stop_reason === "refusal") return "refusal";
  if (reply.stop_reason === "model_context_window_exceeded") return "context_full";
  if (reply.stop_reason === "schema_enforcement_failed") return "schema";
  if (state.request?.summarises) return hasText ? undefined : "empty";
  if (reply.stop_reason === "max_tokens") {
    const canRaise = maxTokensOf({ ...state, raised: true }, traits) > maxTokensOf(state, traits);
    const onlyThought = !hasText && reply.content.some(({ type }) => type.endsWith("thinking"));
    return canRaise && (hasCalls || onlyThought) ? "cut_off_call" : undefined;
  }
  if (reply.stop_reason === "tool_use" && !hasCalls && !hasText) return "empty";
  return isPaused(reply) || isWhole(reply) || reply.stop_reason === "stop_sequence" ? undefined : "unknown_stop";
}

export function afterSetback(state: State, response: EntryOf<"response">, traits: ModelTraits): Step {
  const { failure, discarded, message } = response;
  const again: Step = { do: "request", summarises: state.request?.summarises };
  if (failure?.retryInMs !== undefined) return { ...again, afterMs: failure.retryInMs };
  const remedy = failure && remedyFor(state, failure, traits);
  if (remedy) return toRecord(remedy);
  if (isOverflow(response)) return makeRoom(state, failure, traits);
  if (failure) return failure.kind === "aborted" ? again : endAs("api_error", failure.message);

  const givesUp = state.tries.discards > MAX_SECOND_TRIES;
  switch (discarded) {
    case "refusal": {
      const details = [message!.stop_details?.category, message!.stop_details?.explanation].filter(Boolean).join(": ");
      return endAs("refusal", `Claude refused${details && ` (${details})`}. Reword the request, or try another model.`);
    }
    case "schema":
      return givesUp ? endAs("invalid_output", "The API could not meet the schema.") : again;
    case "empty": {
      const what = again.summarises
        ? "The history needs summarising, and Claude gave no summary"
        : "The replies ask for a tool, and hold no call";
      return givesUp ? endAs("api_error", `${what}. Try another model or gateway.`) : again;
    }
    case "unknown_stop":
      return endAs("api_error", `The reply ended for an unknown reason (${message!.stop_reason}), so nothing was run.`);
    default:
      return again;
  }
}

/** A lower `max_tokens`, unless the user chose the one that was refused. */
function fewerTokens(state: State, named: number | undefined, traits: ModelTraits): Event | undefined {
  const asked = maxTokensOf(state, traits);
  const maxTokens = named && named < asked ? named : asked >> 1;
  return !state.settings.maxTokens && maxTokens >= FEWEST_TOKENS ? { type: "fallback", maxTokens } : undefined;
}

/** A change that may get a refused request accepted. Each can be made only a few times. */
function remedyFor(state: State, failure: Failure, traits: ModelTraits): Event | undefined {
  const { kind, message, unavailable } = failure;
  const { fallbackModel } = state.settings;
  if (unavailable && fallbackModel && fallbackModel !== modelOf(state)) {
    return { type: "fallback", model: fallbackModel };
  }
  if (kind === "thinking" && hasThinking(state.messages)) return { type: "trim", what: "thinking" };
  if ((kind === "media" || kind === "too_large") && state.media.count) {
    return { type: "trim", what: "media", keep: kind === "media" ? 0 : state.media.count >> 1 };
  }
  if (kind !== "bad_request") return undefined;
  if (ABOUT_MAX_TOKENS.test(message)) return fewerTokens(state, failure.maxTokens, traits);
  // Gateways word a refusal as they like, so tool search, the rarest of these, is tried without on any.
  const signs: [Feature, RegExp][] = [
    ["cache_control", /cache_control/],
    ["output_format", /output_config|output.format|response.format|schema|grammar/i],
    ["tool_choice", /(?:)/],
    ["tool_search", /(?:)/],
  ];
  const [without] = signs.find(([feature, sign]) => uses(state, feature) && sign.test(message)) ?? [];
  return without && { type: "fallback", without };
}

export const ABOUT_MAX_TOKENS = /max_?(completion_|output_?)?tokens|maximum (output )?tokens/i;

function makeRoom(state: State, failure: Failure | undefined, traits: ModelTraits): Step {
  const summarises = summaryReach(state);
  if (summarises) return { do: "request", summarises };
  const longest = resultsIn(state.messages).reduce((most, content) => Math.max(most, textOf(content).length), 0);
  if (longest > 2 * SHORTEST_CUT) return toRecord({ type: "trim", what: "results", chars: longest >> 1 });
  if (state.media.count) return toRecord({ type: "trim", what: "media", keep: 0 });
  const fewer = failure?.maxTokens && fewerTokens(state, failure.maxTokens, traits);
  if (fewer) return toRecord(fewer);
  const cause = failure?.message ?? "The context window is full.";
  return endAs("too_long", `${cause} Nothing is left to summarise: shorten the prompt, or use fewer tools.`);
}
