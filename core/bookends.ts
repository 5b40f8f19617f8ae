// What a run records before its first step and after its last.
import { sameJson } from "./base/json.ts";
import { type Outcome, outcomeOf, wasAnswered, withCause } from "./base/outcome.ts";
import { type Event, JOURNAL_VERSION } from "./loop/events.ts";
import type { Recorder } from "./loop/recorder.ts";
import { describeWaiting } from "./loop/result.ts";
import { abandonedCalls, interruptedWrites } from "./loop/schedule.ts";
import { isQueued, totalsOf } from "./loop/state.ts";
import { seedOf } from "./opening.ts";
import type { Plan, Planning } from "./plan.ts";

export function recordStart(
  { opening, recorder, settings }: Planning,
  { prompt, run }: Plan,
  decisions: Event[],
): void {
  const { header, messages, ports } = opening;
  const { state } = recorder;
  if (!state.id) recorder.record({ type: "session", version: JOURNAL_VERSION, ...header });
  if (!sameJson(state.settings, settings)) recorder.record({ type: "settings", settings });
  if (messages?.length && !state.messages.length) {
    recorder.record({ type: "history", messages: seedOf(messages, ports.tools.scrub) });
  }
  recordLostWrites(recorder);
  if (prompt) {
    for (const result of abandonedCalls(state)) recorder.record({ type: "tool_result", ...result });
    recorder.record(prompt);
  }
  for (const decision of decisions) recorder.record(decision);
  // A run over Message Batches stops at each request, and its steps count from where it first began.
  run.firstRound = isQueued(state) ? state.roundsAtEnd : state.rounds;
}

export function recordLostWrites(recorder: Recorder): void {
  for (const result of interruptedWrites(recorder.state)) recorder.record({ type: "tool_result", ...result });
}

/** Gives the outcome, which is a failure if the end could not be stored. `isNews`: a call waits that did not before. */
export async function recordEnd(
  recorder: Recorder,
  outcome: Outcome,
  waiting: string[],
  isNews: boolean,
): Promise<Outcome> {
  const { state, ports } = recorder;
  const { cause: _, ...recorded } = outcome;
  // Firing a job again that is done or still waits adds nothing to the record, and a queued request is not an end.
  const isSettled = wasAnswered(outcome.kind) || outcome.kind === "waiting" && !isNews;
  const isUnchanged = isSettled && sameJson(recorded, state.outcome);
  try {
    const totals = totalsOf(state);
    totals.waiting ||= waiting.length > 0 && state.home !== "trial";
    if (!isUnchanged && outcome.kind !== "queued") recorder.record({ type: "end", outcome: recorded, waiting, totals });
    await ports.journal?.flush();
    return outcome;
  } catch (error) {
    return outcome.kind === "failed" ? outcome : outcomeOf(error);
  }
}

export async function tellOfWait({ opening: { onWait, ports }, recorder }: Planning): Promise<void> {
  const { state } = recorder;
  const calls = structuredClone(describeWaiting(state));
  try {
    await onWait?.({ session_id: state.id, agent: state.agent ?? null, waiting_calls: calls });
  } catch (error) {
    const text = `Nobody may have been told that calls wait, because onWait failed: ${withCause(error)}`;
    recorder.show({ type: "warning", at: ports.clock.now(), text: ports.tools.scrub(text) });
  }
}
