// A conversation on given ports: it opens each run, drives the loop, and records how the run ended.
import type { Message, MessageParam } from "@anthropic-ai/sdk/resources/messages";
import { setMaxListeners } from "node:events";
import { abortOutcome, timeLimit, unlessAborted } from "../base/abort.ts";
import { textOf } from "../base/content.ts";
import type { JsonObject } from "../base/json.ts";
import { ENDINGS, type Outcome, outcomeOf, ToolloopError, usageError } from "../base/outcome.ts";
import { checkDeny, idleGlobs, toolTest } from "../rules/globs.ts";
import type { Schema } from "../tools/functions.ts";
import { type Entry, type Home, JOURNAL_VERSION, type Settings } from "./events.ts";
import { type Approve, decisionOf, type Ended, loop, type Run } from "./loop.ts";
import { next } from "./next.ts";
import type { Check } from "./output.ts";
import type { Ports } from "./ports.ts";
import { Session, type View } from "./recorder.ts";
import { type Result, resultOf } from "./result.ts";
import { abandonedCalls, interruptedWrites } from "./schedule.ts";
import { checkNumbers, DEFAULTS, settingsOf } from "./settings.ts";
import { type State, totalsOf, waitingCalls } from "./state.ts";
import type { Notice } from "./toolset.ts";
import type { Budget, Usage } from "./usage.ts";

export interface ConversationOptions extends Partial<Settings>, Pick<Run, "onText" | "onProgress"> {
  /** Globs for the writes that need no decision. */
  allow?: string[];
  approve?: Approve;
}

export interface RunOptions<Output = unknown> extends Pick<Run, "contFunc"> {
  /** Rounds of tool calls in this run. */
  maxSteps?: number;
  /** No request or call starts once this run has cost this much. */
  maxBudgetUsd?: number | Budget;
  timeoutMs?: number;
  signal?: AbortSignal;
  /** A zod schema or a JSON Schema that the answer must meet. */
  schema?: Schema<Output> | JsonObject;
  /** Settles the calls that wait, or only those named in `calls`. Goes with no prompt. */
  decision?: { verdict: boolean | { reject: string }; calls?: string[] };
}

export interface Setup {
  id: string;
  ports: Ports;
  past?: Iterable<Entry>;
  views?: View[];
  /** The model for a new conversation that names none. */
  defaultModel?: string;
  home?: Home;
  /** Frees what the ports hold. */
  release?(): Promise<void>;
}

/** Ends that the caller asked for, and so are not thrown. */
const ASKED_FOR = new Set(["success", "stopped", "max_steps", "max_budget", "waiting", "timeout", "interrupted"]);

export class Conversation implements AsyncDisposable {
  readonly id: string;
  /** Why the last run ended. */
  outcome?: Outcome;
  /** How the last run's job went, as `--output-format json` prints it. */
  result?: Result;
  readonly #session: Session;
  readonly #options: ConversationOptions;
  readonly #setup: Pick<Setup, "home" | "release">;
  #settings: Settings;
  #closing?: Promise<void>;
  #active?: { turns: AsyncGenerator<Message>; stop: AbortController; atReply: boolean };

  constructor({ id, ports, past = [], views = [], defaultModel, ...setup }: Setup, options: ConversationOptions) {
    this.id = id;
    this.#options = options;
    this.#setup = setup;
    try {
      this.#session = new Session(ports, past, views);
      checkHome(this.#session.state, setup.home);
      const given = { ...options, system: ports.tools.scrub(options.system) };
      this.#settings = settingsOf(given, this.#session.state.settings, defaultModel);
    } catch (error) {
      setup.release?.(); // nobody gets an object to close
      throw error;
    }
  }

  get history(): readonly MessageParam[] {
    return [...this.#session.state.messages];
  }

  get usage(): Usage {
    return { ...this.#session.state.usage };
  }

  /** Null for a model with no known price. */
  get costUsd(): number | null {
    return this.#session.state.costUsd;
  }

  get model(): string {
    return this.#settings.model;
  }

  /** Changes the model or other settings, from the next run on. */
  configure(settings: Partial<Settings>): void {
    this.#settings = { ...this.#settings, ...this.#session.ports.tools.scrub(settings) };
  }

  getText(response: Message): string {
    return textOf(response.content, "");
  }

  /** Makes one request and runs no tools. */
  async send(prompt: string, options?: RunOptions): Promise<Message> {
    for await (const response of this.toolloop(prompt, options)) return response;
    throw errorOf(this.outcome!);
  }

  /** Yields every response. Throws when the run fails, but not at a limit. With no prompt, it resumes. */
  async *toolloop(prompt?: string, options: RunOptions = {}): AsyncGenerator<Message, void> {
    yield* await this.#start(prompt, options);
    if (!ASKED_FOR.has(this.outcome!.kind)) throw errorOf(this.outcome!);
  }

  /** Runs a job to its end. A failure is in the result, not thrown. */
  async run<Output = unknown>(prompt?: string, options: RunOptions<Output> = {}): Promise<Result<Output>> {
    for await (const _ of await this.#start(prompt, options));
    return this.result as Result<Output>;
  }

  /** Ends any run in progress, the servers that this chat started, and its hold on its journal. */
  close(): Promise<void> {
    return this.#closing ??= this.#stop().then(this.#setup.release);
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }

  async #stop(): Promise<void> {
    this.#active?.stop.abort();
    await this.#active?.turns.return(undefined);
  }

  async #start(prompt: string | undefined, options: RunOptions): Promise<AsyncGenerator<Message>> {
    if (this.#active?.atReply) await this.#stop();
    if (this.#closing) throw usageError("This chat is closed.");
    if (this.#active) throw usageError("This chat is in the middle of a run. Await it, or use one Chat for each job.");
    const stop = new AbortController();
    this.#active = { turns: this.#turns(prompt, options, stop), stop, atReply: false };
    return this.#active.turns;
  }

  async *#turns(prompt: string | undefined, options: RunOptions, stop: AbortController): AsyncGenerator<Message> {
    const session = this.#session, { state, ports } = session, startedAt = ports.clock.now();
    const signal = options.signal ? AbortSignal.any([options.signal, stop.signal]) : stop.signal;
    setMaxListeners(0, signal);
    const timer = options.timeoutMs === undefined ? undefined : timeLimit(options.timeoutMs, stop);
    let ended: Ended | undefined, run: Run | undefined, check: Check | undefined;
    let stopListening: (() => void) | undefined, opened = false;
    try {
      const schema = options.schema ?? (prompt === undefined ? state.job.output?.schema : undefined);
      const structured = schema && await import("./output.ts"), output = schema && structured!.outputOf(schema);
      check = schema && await structured!.checkOf(schema);
      run = this.#plan(prompt, options, signal, check);
      opened = true;
      this.#open();
      if (prompt !== undefined) {
        for (const result of abandonedCalls(state)) session.record({ type: "tool_result", ...result });
        session.record({ type: "prompt", text: ports.tools.scrub(prompt), output });
      }
      stopListening = ports.tools.listen?.((notice) => recordOrStop(session, notice, stop));
      if (state.open.length) session.adopt(await run.liveTools());
      if (options.decision) this.#decide(options.decision);
      run.firstRound = state.rounds;

      const replies = loop(session, run);
      for (let turn = await replies.next();; turn = await replies.next()) {
        if (turn.done) return void (ended = turn.value);
        this.#active!.atReply = true;
        yield turn.value;
        this.#active!.atReply = false;
      }
    } catch (error) {
      ended = ports.tools.scrub(signal.aborted ? abortOutcome(signal.reason) : outcomeOf(error));
    } finally {
      clearTimeout(timer);
      stopListening?.();
      this.#active = undefined;
      // The caller left at a reply. If that was the last one, the job still ended as it would have.
      const step = ended || state.open.length ? undefined : next(state, run!);
      const { waiting = [], ...outcome }: Ended = ended ?? (step?.do === "end" ? step.outcome : { kind: "stopped" });
      this.outcome = opened ? this.#end(outcome, waiting) : outcome;
      const answered = this.outcome.kind === "success" || this.outcome.kind === "unknown_outcome";
      const value = answered ? check?.(state.job.answer).value : undefined;
      this.result = resultOf(state, this.outcome, ports.clock.now() - startedAt, value);
    }
  }

  /** Refuses a run that cannot work, before anything is recorded. */
  #plan(prompt: string | undefined, options: RunOptions, signal: AbortSignal, check?: Check): Run {
    const { state, ports } = this.#session, { allow = [], deny = [], approve, onText, onProgress } = this.#options;
    const { maxSteps = DEFAULTS.maxSteps, maxBudgetUsd: limit, timeoutMs, decision, contFunc } = options;
    const before = state.pricedUsd;
    const budget = typeof limit === "number" ? { limitUsd: limit, spentUsd: () => state.pricedUsd - before } : limit;
    const traits = ports.model.traits(this.model);
    checkNumbers(0, { maxSteps, maxBudgetUsd: budget?.limitUsd, timeoutMs });
    if (prompt === undefined ? !state.prompts.length : !prompt.trim()) throw usageError("The prompt is empty.");
    if (budget && !traits.priced) {
      throw usageError(`A budget needs a price, and none is known for ${this.model}. Give one with --prices.`);
    }
    if (decision) {
      if (prompt !== undefined) throw usageError("Settle the waiting calls first, then send the new prompt.");
      const waiting = waitingCalls(state).map(({ id }) => id);
      const stray = decision.calls?.find((id) => !waiting.includes(id));
      if (!waiting.length || stray) {
        throw usageError(`${stray ? `The call ${stray} is not` : "No call is"} waiting for a decision in ${this.id}.`);
      }
    }
    let globsChecked = false;
    const liveTools = async () => {
      const toolset = await unlessAborted(ports.tools.list(), signal);
      if (globsChecked) return toolset;
      checkDeny(toolset, deny);
      const named = allow.filter((glob) => glob !== "*"); // the library's default, even for a chat with no tools
      for (const text of idleGlobs(toolset, "--allow", named)) this.#session.record({ type: "warning", text });
      globsChecked = true;
      return toolset;
    };
    const problemWith = check && ((answer: string) => check(answer).problem);
    const hooks = { approve, contFunc, onText, onProgress, liveTools, problemWith };
    return { traits, allowed: toolTest(allow), maxSteps, firstRound: 0, budget, signal, ...hooks };
  }

  #open(): void {
    const session = this.#session, { state } = session;
    if (!state.id) session.record({ type: "session", version: JOURNAL_VERSION, id: this.id, home: this.#setup.home });
    if (JSON.stringify(state.settings) !== JSON.stringify(this.#settings)) {
      session.record({ type: "settings", settings: this.#settings });
    }
    for (const result of interruptedWrites(state)) session.record({ type: "tool_result", ...result });
  }

  #decide({ verdict, calls }: NonNullable<RunOptions["decision"]>): void {
    const session = this.#session, decision = session.ports.tools.scrub(decisionOf(verdict));
    for (const { id, name } of waitingCalls(session.state)) {
      if (calls?.includes(id) ?? true) session.record({ type: "decision", id, name, ...decision });
    }
  }

  #end(outcome: Outcome, waiting: string[]): Outcome {
    try {
      this.#session.record({ type: "end", outcome, waiting, totals: totalsOf(this.#session.state) });
      return outcome;
    } catch (error) {
      return ENDINGS[outcome.kind].exit === 1 ? outcome : outcomeOf(error);
    }
  }
}

const errorOf = ({ kind, message }: Outcome): ToolloopError => new ToolloopError(kind, message ?? kind);

function checkHome({ id, home }: State, here: Home | undefined): void {
  if (!home || home === here) return;
  throw usageError(
    `${id} ${home === "cluster" ? "runs on a cluster. Add --cluster URL" : "is a replay, and cannot go on"}.`,
  );
}

/** Notices arrive from outside the loop, so a journal failure must reach it through the signal. */
function recordOrStop(session: Session, notice: Notice, stop: AbortController): void {
  try {
    session.record(notice);
  } catch (error) {
    stop.abort(error);
  }
}
