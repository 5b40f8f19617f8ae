// Which of a reply's calls go next: neighbouring reads together, each write alone.
import { textBlock } from "../base/content.ts";
import { prepare } from "../rules/mend.ts";
import type { CallResult } from "./events.ts";
import { PAGER, readPage } from "./pager.ts";
import type { Call, Gate } from "./ports.ts";
import { bare, isWhole, type OpenCall, type State } from "./state.ts";
import { type Step, toRecord } from "./step.ts";

export const UNKNOWN_OUTCOME = "The outcome of this call is unknown: it may or may not have taken effect. " +
  "It was not sent again. Check with a read before repeating it, and tell the user.";

/** A result that toolloop gives, and no tool. */
export const ownResult = ({ id, name }: Call, status: CallResult["status"], text: string): CallResult => (
  { id, name, status, content: [textBlock(text)], ms: 0 }
);

export const deniedResult = (call: Call, why: string): CallResult =>
  ownResult(call, "denied", `Not run: this call ${why}.`);

const lostWrite = (call: Call): CallResult =>
  ownResult(call, "unknown", `The run was interrupted during this call. ${UNKNOWN_OUTCOME}`);

/** Results for the writes that an earlier run started and never saw the end of. */
export const interruptedWrites = ({ open }: State): CallResult[] =>
  open.filter((call) => call.started === "write" && !call.result).map(lostWrite);

/** Results for the calls that a new prompt passes over. */
export const abandonedCalls = ({ open }: State): CallResult[] =>
  open.filter((call) => !call.result).map((call) => ownResult(call, "not_run", "Not run: the run ended first."));

/** The result of a call that must not, or need not, reach a tool. */
function withoutTool(state: State, call: OpenCall): CallResult | undefined {
  if (call.started === "write") return lostWrite(call);
  if (!state.reply || !isWhole(state.reply)) {
    return ownResult(call, "not_run", "Not run: the reply was cut off. Make smaller calls, one at a time.");
  }
  if (call.unreadable !== undefined) {
    const problem = "its input is not a JSON object, or has an integer too large to pass on exactly (send a string)";
    return ownResult(call, "error", `Not run: ${problem}.`);
  }
  if (call.name === PAGER.name) return readPage(call, state.wholes, state.settings.maxResultChars);
  if (!state.tools.has(call.name)) return ownResult(call, "error", `There is no tool named ${call.name}.`);
  if (call.decision?.verdict !== "no") return undefined;
  const { reason } = call.decision;
  return ownResult(
    call,
    "rejected",
    `Not run: the user rejected this call.${reason ? ` Their reason: ${reason}` : ""}`,
  );
}

/** What to do about one call, if it were the only one. */
export function stepFor(state: State, call: OpenCall, gate: Gate): Step {
  const result = withoutTool(state, call);
  if (result) return toRecord({ type: "tool_result", ...result });
  const tool = state.tools.get(call.name)!;
  const { input, changes } = prepare(call.input, tool, state.vars);
  // What a person was shown stays as it was, but for a fixed argument, whose change makes it wait again.
  const isSettled = (call.shown || call.decision) && !tool.fixed;
  if (changes.length && !isSettled) return toRecord({ type: "mend", id: call.id, name: call.name, input, changes });

  const ruling = gate(state, call);
  if ("denied" in ruling) {
    return toRecord({ type: "tool_result", ...deniedResult(call, ruling.denied) });
  }
  const judged = { ...bare(call), ...ruling };
  return ruling.hold ? { do: "decide", call: judged } : { do: "run", calls: [judged], write: !tool.readOnly };
}

const isFreeRead = (step: Step): step is Step & { do: "run" } =>
  step.do === "run" && !step.write && !step.calls[0].charges.length;

export function nextCalls(state: State, gate: Gate): Step {
  const [first, ...later] = state.open.filter((call) => !call.result);
  const step = stepFor(state, first, gate);
  if (!isFreeRead(step)) return step;
  for (const call of later) {
    const following = stepFor(state, call, gate);
    if (following.do === "record" && following.event.type === "mend") return following;
    if (!isFreeRead(following)) break;
    step.calls.push(...following.calls);
  }
  return step;
}
