// The part of the fold that follows one call, from its mending to its result.
import { sameJson } from "../base/json.ts";
import type { CallResult, Decision, EntryOf } from "./events.ts";
import { bare, type OpenCall, sameCall, type State, ticketOf } from "./state.ts";

type CallEntry = EntryOf<"mend" | "hold" | "decision" | "tool_call" | "tool_result">;

export function applyToCall(state: State, entry: CallEntry): void {
  const call = state.open.find(({ id, result }) => id === entry.id && !result);
  if (!call) return; // version 1 could record one id many times over
  switch (entry.type) {
    case "mend":
      call.input = entry.input;
      return;
    case "hold":
      call.shown &&= ticketOf(call) === entry.ticket;
      call.hold = entry;
      call.decision = call.voided = call.started = undefined;
      return;
    case "decision":
      return applyDecision(state, call, entry);
    case "tool_call":
      call.started = entry.write ? "write" : "read";
      for (const [counter, amount] of Object.entries(entry.counts ?? {})) {
        state.counts.set(counter, (state.counts.get(counter) ?? 0) + amount);
      }
      state.toolsUsed.add(entry.name);
      state.outcome = undefined;
      return;
    case "tool_result":
      return applyResult(state, call, entry);
  }
}

function applyDecision(state: State, call: OpenCall, decision: Decision): void {
  if (decision.verdict === "always") state.alwaysAllowed.set(call.name, decision);
  if (decision.input && !sameJson(decision.input, call.input)) {
    call.proposed ??= call.input;
    call.input = decision.input;
  }
  // The run is under way again, in the care of the server whose inbox this was.
  if (decision.how === "inbox") state.served = true;
  if (decision.how !== "rule") state.outcome = undefined;
  call.decision = decision;
}

function applyResult(state: State, call: OpenCall, result: CallResult): void {
  const past = { ...bare(call), status: result.status, ms: result.ms };
  call.result = result;
  state.job.calls.push(past);
  if (result.whole !== undefined) state.wholes.set(call.id, result.whole);
  if (call.started === "write") state.writes.push(past);
  if (result.status !== "unknown") return;
  for (const list of [state.unsure, state.untold, state.job.unknown]) list.push(past);
  // A yes that was given before this happened is not a yes to doing it twice.
  for (const twin of state.open) {
    if (twin.result || !sameCall(twin, call) || twin.decision?.verdict === "no") continue;
    twin.voided = true;
    twin.shown = false;
    twin.decision = undefined;
  }
}
