// The loop. Resume, replay, batch, evals and the cluster all run this one.
import type { Message } from "@anthropic-ai/sdk/resources/messages";
import { ask } from "./ask.ts";
import { ReadAhead } from "./read_ahead.ts";
import type { Recorder } from "./recorder.ts";
import type { Ended, Run } from "./run.ts";
import { approvalOf, bare } from "./state.ts";
import type { Judged, Step } from "./step.ts";
import { chargeShared, decide } from "./waiting.ts";

/** Each call takes a few steps: a mend, a decision, its run. More than this between requests is a fault of ours. */
const MAX_STEPS_PER_CALL = 8;

export async function* loop(recorder: Recorder, run: Run): AsyncGenerator<Message, Ended> {
  const { state, ports } = recorder;
  const ahead = new ReadAhead(recorder, run);
  let idleSteps = 0;
  while (true) {
    const step = run.next(state, run);
    if (step.do === "end") return step.outcome;
    run.signal.throwIfAborted();
    idleSteps = step.do === "request" || !state.open.length ? 0 : idleSteps + 1;
    if (idleSteps > MAX_STEPS_PER_CALL * (state.open.length + 100)) {
      throw new Error("The loop makes no progress, and was stopped.");
    }

    if (step.do === "record") recorder.record(step.event);
    else if (step.do === "request") {
      if (step.afterMs) await ports.clock.sleep(step.afterMs, run.signal);
      run.signal.throwIfAborted();
      const reply = await ask(recorder, run, ahead, step.summarises);
      if (!reply) continue;
      if (!run.readsAhead) await ports.journal?.flush(); // the caller may never come back
      yield reply;
      if (state.open.length && await run.contFunc?.(reply) === false) return { kind: "stopped" };
    } else {
      const held = step.do === "decide" ? step.call : await runCalls(recorder, run, ahead, step);
      const pause = held && await decide(recorder, run, held);
      if (pause) return pause;
    }
  }
}

/** Sends the calls, unless a limit refuses. It then gives the call that must wait. */
async function runCalls(
  recorder: Recorder,
  run: Run,
  ahead: ReadAhead,
  { calls, write }: Step & { do: "run" },
): Promise<Judged | undefined> {
  const { state, ports: { journal } } = recorder;
  const [first] = calls;
  if (first.charges.length) {
    const isApproved = approvalOf(state.open.find(({ id }) => id === first.id)!) !== undefined;
    const hold = await chargeShared(recorder, first, isApproved ? "force" : "take");
    if (hold && !isApproved) return { ...first, hold };
  }
  for (const { id, name, input, allowedBy, charges } of calls) {
    if (allowedBy) recorder.record({ type: "decision", id, name, verdict: "once", how: "rule", by: allowedBy });
    const own = charges.filter(({ per }) => per === "conversation").map(({ counter, amount }) => [counter, amount]);
    recorder.record({
      type: "tool_call",
      id,
      name,
      input,
      write,
      counts: own.length ? Object.fromEntries(own) : undefined,
    });
  }
  if (write) await journal?.sync();
  await ahead.run({
    calls: calls.map(bare),
    write,
    vars: state.vars,
    maxResultChars: state.settings.maxResultChars,
    signal: write ? run.writeSignal : run.signal,
    onProgress: run.onProgress,
    onResult: (result) => recorder.record({ type: "tool_result", ...result }),
  });
  if (write) await journal?.flush();
}
