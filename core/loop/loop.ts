// The loop. Resume, replay, batch and the cluster all run this one.
import type { Message } from "@anthropic-ai/sdk/resources/messages";
import { unlessAborted } from "../base/abort.ts";
import type { Outcome } from "../base/outcome.ts";
import { plural } from "../base/text.ts";
import { ask, type Asking } from "./ask.ts";
import type { Decision } from "./events.ts";
import { next, type Rules } from "./next.ts";
import type { Call, Group } from "./ports.ts";
import type { Session } from "./recorder.ts";
import { repeatsUnknown } from "./schedule.ts";

export interface PendingCall extends Call {
  /** The same tool and arguments were sent before, and nobody knows whether that took effect. */
  repeatsUnknown: boolean;
}

/** `always` holds for this tool in this conversation. `later` pauses the run, which needs a journal. */
export type Verdict = boolean | "always" | "later" | { reject: string };
export type Approve = (call: PendingCall, context: { signal: AbortSignal }) => Verdict | Promise<Verdict>;

export interface Run extends Rules, Asking, Pick<Group, "onProgress"> {
  approve?: Approve;
  contFunc?(response: Message): boolean | void | Promise<boolean | void>;
}

export interface Ended extends Outcome {
  waiting?: string[];
}

export async function* loop(session: Session, run: Run): AsyncGenerator<Message, Ended> {
  const { state, ports } = session, { signal } = run;
  while (true) {
    const step = next(state, run);
    if (step.do === "end") return step.outcome;
    signal.throwIfAborted();
    switch (step.do) {
      case "record":
        session.record(step.event);
        break;
      case "request": {
        if (step.afterMs) await ports.clock.sleep(step.afterMs, signal);
        signal.throwIfAborted();
        const reply = await ask(session, run, step.summarises);
        if (!reply) break;
        yield reply;
        if (state.open.length && await run.contFunc?.(reply) === false) return { kind: "stopped" };
        break;
      }
      case "decide": {
        const [call] = step.calls, pending = { ...structuredClone(call), repeatsUnknown: repeatsUnknown(state, call) };
        const verdict = run.approve ? await unlessAborted(run.approve(pending, { signal }), signal) : "later";
        if (verdict === "later") return pause(step.calls, pending, !!ports.journal);
        session.record({ type: "decision", id: call.id, name: call.name, ...decisionOf(verdict) });
        break;
      }
      case "run":
        await runCalls(session, run, step.calls, step.write);
        break;
    }
  }
}

async function runCalls(session: Session, { signal, onProgress }: Run, calls: Call[], write: boolean): Promise<void> {
  const { journal, tools } = session.ports;
  for (const call of calls) session.record({ type: "tool_call", ...call, write });
  if (write) await journal?.sync();
  await tools.run({
    calls,
    write,
    maxResultChars: session.state.settings.maxResultChars,
    signal,
    onProgress,
    onResult: (result) => session.record({ type: "tool_result", ...result }),
  });
}

/** Anything but a clear yes is a no. */
export function decisionOf(verdict: Exclude<Verdict, "later">): Decision {
  if (verdict === true) return { verdict: "once" };
  if (verdict === "always") return { verdict };
  return { verdict: "no", reason: verdict ? verdict.reject : undefined };
}

function pause(calls: Call[], first: PendingCall, canWait: boolean): Ended {
  const why = first.repeatsUnknown ? "repeats a write whose outcome is unknown" : "is a write that is not allowed";
  if (!canWait) {
    const remedy = first.repeatsUnknown ? "Turn logging on" : "Allow it, or turn logging on";
    return { kind: "failed", message: `${first.name} ${why}, and without a log the run cannot wait. ${remedy}.` };
  }
  const message = `Waiting for a decision on ${plural(calls.length, "call")}: ${first.name} ${why}.`;
  return { kind: "waiting", message, waiting: calls.map(({ id }) => id) };
}
