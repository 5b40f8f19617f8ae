// Which of a reply's calls go next: neighbouring reads together, each write alone.
import { textBlock } from "../base/content.ts";
import type { ToolTest } from "../rules/globs.ts";
import type { CallResult, Event } from "./events.ts";
import { PAGER, readPage } from "./pager.ts";
import type { Call } from "./ports.ts";
import { type OpenCall, sameCall, type State } from "./state.ts";

export type CallStep =
  | { do: "record"; event: Event }
  | { do: "run"; calls: Call[]; write: boolean }
  /** The first of these is next. A pause shows them all, so that one command can settle the reply. */
  | { do: "decide"; calls: Call[] };

export const UNKNOWN_OUTCOME = "The outcome of this call is unknown: it may or may not have taken effect. " +
  "It was not sent again. Check with a read before repeating it, and tell the user.";

const bare = ({ id, name, input }: Call): Call => ({ id, name, input });

/** A result that toolloop gives, and no tool. */
export const answer = ({ id, name }: Call, status: CallResult["status"], text: string): CallResult => (
  { id, name, status, content: [textBlock(text)], ms: 0 }
);

export const repeatsUnknown = (state: State, call: Call): boolean => state.unsure.some((past) => sameCall(past, call));

/** Results for the writes that an earlier run started and never saw the end of. */
export const interruptedWrites = (state: State): CallResult[] =>
  state.open.filter((call) => call.started === "write" && !call.result)
    .map((call) => answer(call, "unknown", `The run was interrupted during this call. ${UNKNOWN_OUTCOME}`));

/** Results for the calls that a new prompt passes over. */
export const abandonedCalls = (state: State): CallResult[] =>
  state.open.filter((call) => !call.result).map((call) => answer(call, "not_run", "Not run: the run ended first."));

/** The result of a call that must not, or need not, reach a tool. */
function ownAnswer(state: State, call: OpenCall): CallResult | undefined {
  if (state.reply?.stop_reason !== "tool_use") {
    return answer(call, "not_run", "Not run: the reply was cut off. Make smaller calls, one at a time.");
  }
  if (call.unreadable !== undefined) {
    const problem = "its input is not a JSON object, or has an integer too large to pass on exactly (send a string)";
    return answer(call, "error", `Not run: ${problem}.`);
  }
  if (call.name === PAGER.name) return readPage(call, state.wholes, state.settings.maxResultChars);
  if (!state.tools.has(call.name)) return answer(call, "error", `There is no tool named ${call.name}.`);
  if (call.decision?.verdict !== "no") return undefined;
  const { reason } = call.decision;
  return answer(call, "rejected", `Not run: the user rejected this call.${reason ? ` Their reason: ${reason}` : ""}`);
}

function needsDecision(state: State, call: OpenCall, allowed: ToolTest): boolean {
  if (call.decision || ownAnswer(state, call)) return false;
  const tool = state.tools.get(call.name)!;
  if (tool.readOnly) return false;
  return repeatsUnknown(state, call) || !(state.alwaysAllowed.has(call.name) || allowed(tool));
}

export function nextCalls(state: State, allowed: ToolTest): CallStep {
  const left = state.open.filter((call) => !call.result), [first] = left;
  const own = ownAnswer(state, first);
  if (own) return { do: "record", event: { type: "tool_result", ...own } };
  if (needsDecision(state, first, allowed)) {
    return { do: "decide", calls: left.filter((call) => needsDecision(state, call, allowed)).map(bare) };
  }
  const isRead = (call: OpenCall) => state.tools.get(call.name)?.readOnly && !ownAnswer(state, call);
  if (!isRead(first)) return { do: "run", calls: [bare(first)], write: true };
  const end = left.findIndex((call) => !isRead(call));
  return { do: "run", calls: left.slice(0, end < 0 ? undefined : end).map(bare), write: false };
}
