// Starts a reply's first reads while the rest of it is still arriving.
import { setMaxListeners } from "node:events";
import { allSettledOrThrow, type Awaitable } from "../base/abort.ts";
import { prepare } from "../rules/mend.ts";
import type { CallResult } from "./events.ts";
import { type Call, type Gate, type Group, runOne, type SendOptions } from "./ports.ts";
import type { Recorder } from "./recorder.ts";
import type { Run } from "./run.ts";
import { sameCall, type State } from "./state.ts";

interface Early {
  call: Call;
  isSent: boolean;
  /** Undefined if it was not sent after all, or was cancelled. */
  result: Promise<CallResult | undefined>;
}

/** The call with its input prepared, if it is a read that the rules let run at once. */
export function freeRead(state: State, gate: Gate, call: Call): Call | undefined {
  const tool = state.tools.get(call.name);
  if (!tool?.readOnly) return undefined;
  const prepared = { ...call, input: prepare(call.input, tool, state.vars).input };
  const ruling = gate(state, prepared);
  return "denied" in ruling || ruling.hold || ruling.charges.length ? undefined : prepared;
}

export class ReadAhead {
  readonly #recorder: Recorder;
  readonly #run: Run;
  #early = new Map<string, Early>();
  #stop = new AbortController();
  #signal?: AbortSignal;

  constructor(recorder: Recorder, run: Run) {
    this.#recorder = recorder;
    this.#run = run;
  }

  /** Gives the listener for one reply's calls, unless a limit might stop them. Each waits until it `isConfirmed`. */
  listen(isConfirmed: (call: Call) => Awaitable<boolean>): SendOptions["onCall"] {
    const { state } = this.#recorder;
    const { readsAhead, firstRound, maxSteps, budget, gate } = this.#run;
    this.drop();
    if (!readsAhead || state.rounds - firstRound >= maxSteps || !budget.outlastsRequests) return undefined;
    let isBlocked = false;
    return (given) => {
      const call = isBlocked ? undefined : given && freeRead(state, gate, given);
      if (!call) return void (isBlocked = true); // a read must see what the calls before it have done
      const early: Early = { call, isSent: false, result: Promise.resolve(undefined) };
      early.result = this.#send(early, isConfirmed).catch(() => undefined);
      this.#early.set(call.id, early);
    };
  }

  async #send(early: Early, isConfirmed: (call: Call) => Awaitable<boolean>): Promise<CallResult | undefined> {
    const { state: { vars, settings: { maxResultChars } }, ports } = this.#recorder;
    const signal = this.#signal ??= AbortSignal.any([this.#run.signal, this.#stop.signal]);
    setMaxListeners(0, signal);
    if (!await isConfirmed(early.call) || signal.aborted) return undefined;
    this.#recorder.record({ type: "read_ahead", ...early.call });
    early.isSent = true;
    return await runOne(ports.tools, early.call, {
      write: false,
      vars,
      maxResultChars,
      signal,
      onProgress: this.#run.onProgress,
    });
  }

  /** Cancels the reads of a reply that will not be acted on. Gives the ids of those that had been sent. */
  drop(): string[] {
    const sent = [...this.#early.values()].filter(({ isSent }) => isSent).map(({ call }) => call.id);
    if (this.#early.size) {
      this.#stop.abort();
      this.#stop = new AbortController();
      this.#signal = undefined;
      this.#early = new Map();
    }
    return sent;
  }

  /** Runs the group, with what has been read already in place of a second call. */
  async run(group: Group): Promise<void> {
    const { tools } = this.#recorder.ports;
    if (!this.#early.size) return await tools.run(group);
    await allSettledOrThrow(group.calls.map(async (call) => {
      const early = this.#early.get(call.id);
      this.#early.delete(call.id);
      const result = early && sameCall(early.call, call) ? await early.result : undefined;
      if (result) group.onResult(result);
      else if (!group.signal.aborted) await tools.run({ ...group, calls: [call] });
    }));
  }
}
