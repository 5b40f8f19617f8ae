// Calls that the gate holds: each goes to the `approve` hook, and those that it leaves pause the run.
import { unlessAborted } from "../base/abort.ts";
import type { JsonObject } from "../base/json.ts";
import { plural } from "../base/text.ts";
import { decisionOn, edited } from "../rules/decisions.ts";
import type { Hold } from "./events.ts";
import type { Counts } from "./ports.ts";
import type { Recorder } from "./recorder.ts";
import type { Ended, Run } from "./run.ts";
import { stepFor } from "./schedule.ts";
import { approvalOf, bare, type OpenCall, repeatsUnknown, serverOrigin, ticketOf } from "./state.ts";
import type { Judged } from "./step.ts";

/** Charges a call to the limits that conversations share. Gives the hold of the first that it would pass. */
export async function chargeShared(
  { state, ports }: Recorder,
  { id, charges }: Judged,
  mode: Parameters<Counts["charge"]>[2],
): Promise<Hold | undefined> {
  const shared = charges.filter(({ per }) => per !== "conversation");
  if (!shared.length) return undefined;
  // If a crash lost the reply, its call would come again under another id, and be counted twice.
  await ports.journal?.flush();
  return shared[await ports.counts!.charge(`${state.id} ${id}`, shared, mode)]?.hold;
}

/** Settles `first`, or pauses. A pause shows the later calls that wait too, so that one answer can settle the reply. */
export async function decide(recorder: Recorder, run: Run, first: Judged): Promise<Ended | undefined> {
  const { state } = recorder;
  const calls = state.open.filter(({ result }) => !result);
  if (!await waits(recorder, run, calls[0], first)) return undefined;
  const waiting = [calls[0]];
  for (const call of calls.slice(1)) {
    let step = stepFor(state, call, run.gate);
    if (step.do === "record" && step.event.type === "mend") {
      recorder.record(step.event);
      step = stepFor(state, call, run.gate);
    }
    const judged = step.do === "decide" ? step.call : step.do === "run" && !approvalOf(call) && step.calls[0];
    if (judged && await waits(recorder, run, call, judged)) waiting.push(call);
  }
  return pause(waiting, recorder.ports.journal !== undefined || state.home === "trial");
}

/** Records why the call is held, if it is, and asks the hook. True when it is left waiting. */
async function waits(recorder: Recorder, run: Run, call: OpenCall, judged: Judged): Promise<boolean> {
  const { state } = recorder;
  const { approve, gate, signal } = run;
  // Whoever is asked must know that the call would pass a limit, too.
  const mayPassLimit = !judged.hold || judged.hold.why === "write";
  const hold = mayPassLimit && await chargeShared(recorder, judged, "peek") || judged.hold;
  if (!hold) return false;
  recordHold(recorder, call, hold);

  const pending = {
    ...structuredClone(bare(call)),
    reason: hold.reason,
    rule: hold.rule,
    repeatsUnknown: repeatsUnknown(state, call),
  };
  const check = (changes: JsonObject) => edited(state, gate, call, recorder.ports.tools.scrub(changes));
  const verdict = approve
    ? await unlessAborted(approve(pending, { signal, vars: state.vars, check }), signal)
    : "later";
  if (verdict === "later") return true;
  recorder.record(await decisionOn(state, gate, call, recorder.ports.tools.scrub(verdict), run.decider));
  return false;
}

function recordHold(recorder: Recorder, call: OpenCall, { why, reason, rule }: Hold): void {
  const { id, name, hold: earlier } = call;
  const origin = serverOrigin(recorder.state, call);
  // What was said or printed about the earlier showing must not settle this one.
  const isAskedAgain = earlier && (earlier.origin !== origin || call.voided || call.decision);
  if (earlier?.reason === reason && !isAskedAgain) return;
  const showing = Number(earlier?.ticket.slice(id.length + 1) || 1);
  const ticket = isAskedAgain ? `${id}.${showing + 1}` : ticketOf(call);
  recorder.record({ type: "hold", id, name, ticket, why, reason, rule, origin });
}

function pause(calls: OpenCall[], canWait: boolean): Ended {
  const [{ name, hold }] = calls;
  if (!canWait) {
    const remedy = hold!.why === "write" ? "Allow it, or turn logging on" : "Turn logging on";
    return { kind: "failed", message: `${name} ${hold!.reason}, and without a log the run cannot wait. ${remedy}.` };
  }
  const message = `Waiting for a decision on ${plural(calls.length, "call")}: ${name} ${hold!.reason}.`;
  return { kind: "waiting", message, waiting: calls.map(({ id }) => id) };
}
