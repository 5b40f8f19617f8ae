// A request that is sent on remembered tools, while the servers start. Nothing of its reply is shown or acted on until
// the lists that it depends on turn out to be the ones that were sent.
import { unlessAborted } from "../base/abort.ts";
import type { Attempt } from "./events.ts";
import type { Call } from "./ports.ts";
import { freeRead } from "./read_ahead.ts";
import type { Recorder } from "./recorder.ts";
import type { Run } from "./run.ts";
import { callsOf, isWhole } from "./state.ts";

/** Starting servers takes all the cores, so the request gets this long to leave first. */
const HEAD_START_MS = 10;

export class Guess {
  /** Aborts the request as soon as the guess is known to be wrong. */
  readonly signal: AbortSignal;
  readonly #recorder: Recorder;
  readonly #run: Run;
  readonly #allConfirmed: Promise<boolean>;
  #heldText: string | undefined = "";

  constructor(recorder: Recorder, run: Run) {
    const wrong = new AbortController();
    this.#recorder = recorder;
    this.#run = run;
    this.signal = AbortSignal.any([run.signal, wrong.signal]);
    // When the servers fail, the next attempt asks them again and ends the run with their error.
    this.#allConfirmed = recorder.ports.clock.sleep(HEAD_START_MS, run.signal).then(run.liveTools)
      .then((live) => recorder.offers(live), () => false);
    this.#allConfirmed.then((isRight) => isRight ? this.#release() : wrong.abort());
  }

  readonly onText = (delta: string): void => {
    if (this.#heldText === undefined) this.#run.onText?.(delta);
    else this.#heldText += delta;
  };

  /** A read depends only on its own server's list. */
  readonly confirms = async ({ name }: Call): Promise<boolean> => {
    const { state, ports } = this.#recorder;
    const server = state.tools.get(name)?.server;
    return (server === undefined ||
      await unlessAborted(ports.tools.confirms!(server), this.signal).catch(() => false)) &&
      !this.signal.aborted;
  };

  /** Whether the reply may be acted on. A write, an answer or a failure waits for every list. */
  async holdsFor({ message }: Attempt): Promise<boolean> {
    const calls = message && isWhole(message) ? callsOf(message) : [];
    const onlyReads = calls.length > 0 && calls.every((call) => freeRead(this.#recorder.state, this.#run.gate, call));
    const holds = onlyReads && (await Promise.all(calls.map(this.confirms))).every(Boolean) || await this.#allConfirmed;
    if (holds) this.#release();
    return holds;
  }

  #release(): void {
    if (this.#heldText) this.#run.onText?.(this.#heldText);
    this.#heldText = undefined;
  }
}
