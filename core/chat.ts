// The one handle on a conversation: it opens each run, drives the loop, and records how the run ended.
import type { Message, MessageParam } from "@anthropic-ai/sdk/resources/messages";
import { setMaxListeners } from "node:events";
import { abortOutcome, timeLimit } from "./base/abort.ts";
import { replyText } from "./base/content.ts";
import {
  errorOf,
  type Outcome,
  outcomeOf,
  ToolloopError,
  usageError,
  wasAnswered,
  wasStopped,
} from "./base/outcome.ts";
import type { Scrub } from "./base/secrets.ts";
import { recordEnd, recordLostWrites, recordStart, tellOfWait } from "./bookends.ts";
import type { Event, Settings } from "./loop/events.ts";
import { loop } from "./loop/loop.ts";
import { Recorder } from "./loop/recorder.ts";
import { describeWaiting, type Result, resultOf, type WaitingCall } from "./loop/result.ts";
import type { Ended, Run } from "./loop/run.ts";
import { type State, uncheckedWrites } from "./loop/state.ts";
import type { Notice } from "./loop/toolset.ts";
import type { Usage } from "./loop/usage.ts";
import { checkIsSame, type Opening, settingsOf } from "./opening.ts";
import type { AgentOptions, ConversationSettings, OpenOptions, Prompt, RunOptions, Settlement } from "./options.ts";
import { gateFor, HookError, type Plan, type Planning, planRun } from "./plan.ts";
import { decisionsFor, NotWaiting, systemUser } from "./rules/decisions.ts";
import { type Rule, rulesOf } from "./rules/rule.ts";
import { Wiring } from "./wiring.ts";

export interface ChatOptions extends Omit<AgentOptions, "store">, OpenOptions {}

interface Active {
  turns: AsyncGenerator<Message>;
  stop: AbortController;
  /** The caller has a reply, and the run waits for it to ask for the next. */
  atReply: boolean;
}

/** A conversation with Claude. `agent.chat()` opens one of an agent's, and `new Chat()` is an agent with just one. */
export class Chat implements AsyncDisposable {
  readonly id: string;
  /** Why the last run ended. */
  outcome?: Outcome;
  /** How the last run's job went, as `--output-format json` prints it. */
  result?: Result;
  readonly #opening: Opening;
  readonly #recorder: Recorder;
  #settings: Settings;
  #givenRules: Rule[];
  #closing?: Promise<unknown>;
  #active?: Active;

  constructor(options: ChatOptions | Opening = {}) {
    const opening = this.#opening = "ports" in options ? options : Wiring.openAlone(options);
    this.id = opening.header.id;
    try {
      this.#recorder = new Recorder(opening.ports, opening.past, opening.views);
      checkIsSame(this.state, opening.header);
      this.#settings = settingsOf(opening.definition, this.state.settings, opening);
      this.#givenRules = rulesOf(opening.definition);
    } catch (error) {
      if (opening !== options) opening.release?.(); // nobody gets an object to close
      throw error;
    }
  }

  /** @internal */
  get state(): State {
    return this.#recorder.state;
  }

  get history(): readonly MessageParam[] {
    return [...this.state.id ? this.state.messages : this.#opening.messages ?? []];
  }

  get usage(): Usage {
    return { ...this.state.usage };
  }

  /** Null for a model with no known price. */
  get costUsd(): number | null {
    return this.state.costUsd;
  }

  get model(): string {
    return this.#settings.model;
  }

  /** The calls that wait for a decision. */
  get waiting(): WaitingCall[] {
    return structuredClone(describeWaiting(this.state));
  }

  /** Changes the model or other settings, from the next run on. Rules and denials add up, and none is lifted. */
  configure(settings: ConversationSettings): void {
    const cleared = Object.keys(settings).filter((name) => !["model", "rules", "deny"].includes(name));
    const kept = { ...this.#settings, ...Object.fromEntries(cleared.map((name) => [name, undefined])) };
    this.#settings = settingsOf(settings, kept, this.#opening);
    this.#givenRules = [...this.#givenRules, ...rulesOf(settings)];
  }

  getText(response: Message): string {
    return replyText(response.content);
  }

  /** Makes one request and runs no tools. */
  async send(prompt: Prompt, options?: RunOptions): Promise<Message> {
    for await (const response of this.toolloop(prompt, options)) return response;
    throw errorOf(this.outcome!);
  }

  /** Yields every response. Throws when the run fails, but not at a limit or a pause. With no prompt, it resumes. */
  async *toolloop(prompt?: Prompt, options: RunOptions = {}): AsyncGenerator<Message, void> {
    yield* await this.#start(prompt, options);
    const { kind } = this.outcome!;
    if (kind !== "success" && kind !== "waiting" && !wasStopped(kind)) throw errorOf(this.outcome!);
  }

  /** Runs a job to its end. A failure is in the result, not thrown. */
  async run<Output = unknown>(prompt?: Prompt, options: RunOptions<Output> = {}): Promise<Result<Output>> {
    for await (const _ of await this.#start(prompt, { ...options, readsAhead: true }));
    return this.result as Result<Output>;
  }

  /** Records a decision on the calls that wait, and runs nothing. The next run acts on it. */
  async decide(settlement: Settlement): Promise<void> {
    await this.#whenIdle();
    await this.#settle(await this.#decisionsFor(settlement));
  }

  /** Records what a write with an unknown outcome came to. Once it is known not to be done, Claude may make it again. */
  async markOutcome(call: string, done: boolean, by: string = systemUser()): Promise<void> {
    await this.#whenIdle();
    const write = uncheckedWrites(this.state).find(({ id }) => id === call);
    if (!write) throw new NotWaiting(this.state, call);
    recordLostWrites(this.#recorder);
    await this.#settle([{ type: "checked", id: call, name: write.name, done, by }]);
  }

  /** Ends any run in progress, the servers that this chat started, and its hold on its journal. */
  async close(): Promise<void> {
    await (this.#closing ??= this.#stop().then(this.#opening.release));
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }

  get #planning(): Planning {
    return { opening: this.#opening, recorder: this.#recorder, settings: this.#settings, givenRules: this.#givenRules };
  }

  async #decisionsFor(settlement: Settlement): Promise<Event[]> {
    return await decisionsFor(this.state, await gateFor(this.#planning), this.#opening.ports.tools.scrub(settlement));
  }

  async #settle(events: Event[]): Promise<void> {
    for (const event of events) this.#recorder.record(event);
    await this.#opening.ports.journal?.sync();
  }

  async #stop(): Promise<void> {
    this.#active?.stop.abort();
    await this.#active?.turns.return(undefined);
  }

  async #whenIdle(): Promise<void> {
    if (this.#active?.atReply) await this.#stop();
    this.#checkIsIdle();
  }

  #checkIsIdle(): void {
    if (this.#closing) throw usageError("This chat is closed.");
    if (this.#active) {
      throw new ToolloopError("busy", "This chat is in the middle of a run. Await it, or use one Chat for each job.");
    }
  }

  async #start(
    prompt: Prompt | undefined,
    options: RunOptions & { readsAhead?: boolean },
  ): Promise<AsyncGenerator<Message>> {
    if (this.#active?.atReply) await this.#stop();
    this.#checkIsIdle();
    const stop = new AbortController();
    this.#active = { turns: this.#turns(prompt, options, stop), stop, atReply: false };
    return this.#active.turns;
  }

  async *#turns(prompt: Prompt | undefined, options: RunOptions, stop: AbortController): AsyncGenerator<Message> {
    const { ports, definition } = this.#opening;
    const { timeoutMs = definition.timeoutMs, decision } = options;
    const startedAt = ports.clock.now();
    const signal = options.signal ? AbortSignal.any([options.signal, stop.signal]) : stop.signal;
    const timer = timeoutMs === undefined ? undefined : timeLimit(timeoutMs, stop);
    setMaxListeners(0, signal);
    let plan: Plan | undefined;
    let ended: Ended | undefined;
    let stopListening: (() => void) | undefined;
    try {
      const planned = await planRun(this.#planning, prompt, options, stop, signal);
      const decisions = decision ? await this.#decisionsFor(decision) : [];
      plan = planned;
      recordStart(this.#planning, plan, decisions);
      if (plan.prompt || !wasAnswered(this.state.outcome?.kind)) {
        stopListening = ports.tools.listen?.((notice) => this.#recordOrStop(notice, stop));
      }
      if (this.state.open.length) this.#recorder.adopt(await plan.run.liveTools());
      ended = yield* this.#replies(plan.run);
    } catch (error) {
      ended = endedBy(signal.aborted ? signal.reason : error, signal.aborted, ports.tools.scrub);
    } finally {
      if (stop.signal.reason instanceof HookError) ended = endedBy(stop.signal.reason, true, ports.tools.scrub);
      clearTimeout(timer);
      stopListening?.();
      stop.abort(FINISHED); // a read that was started ahead, or a wait for the servers, may be left
      await this.#finish(plan, ended ?? this.#leftAtReply(plan!.run), startedAt);
    }
  }

  async *#replies(run: Run): AsyncGenerator<Message, Ended> {
    const replies = loop(this.#recorder, run);
    while (true) {
      const turn = await replies.next();
      if (turn.done) return turn.value;
      this.#active!.atReply = true;
      yield turn.value;
      this.#active!.atReply = false;
    }
  }

  /** If the reply that the caller left at was the last one, the job still ended as it would have. */
  #leftAtReply(run: Run): Ended {
    const step = this.state.open.length ? undefined : run.next(this.state, run);
    return step?.do === "end" ? step.outcome : { kind: "stopped" };
  }

  async #finish(plan: Plan | undefined, { waiting = [], ...outcome }: Ended, startedAt: number): Promise<void> {
    const { state } = this;
    const isNews = state.open.some(({ id, shown }) => waiting.includes(id) && !shown);
    this.outcome = plan ? await recordEnd(this.#recorder, outcome, waiting, isNews) : outcome;
    const value = wasAnswered(this.outcome.kind) ? plan?.check?.(state.job.answer).value : undefined;
    this.result = resultOf(state, this.outcome, this.#opening.ports.clock.now() - startedAt, value);
    if (isNews && this.outcome.kind === "waiting") await tellOfWait(this.#planning);
    this.#active = undefined;
  }

  /** Notices arrive from outside the loop, so a journal failure must reach it through the signal. */
  #recordOrStop(notice: Notice, stop: AbortController): void {
    try {
      this.#recorder.record(notice);
    } catch (error) {
      stop.abort(error);
    }
  }
}

const FINISHED = new ToolloopError("stopped", "The run has ended.");

function endedBy(error: unknown, wasAborted: boolean, scrub: Scrub): Ended {
  const outcome = scrub(wasAborted ? abortOutcome(error) : outcomeOf(error));
  return error instanceof HookError ? { ...outcome, cause: error.cause } : outcome;
}
