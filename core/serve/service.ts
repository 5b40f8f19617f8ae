// Runs agents' jobs for a server: a bounded number at a time, and to their end even if that takes a restart.
import pLimit, { type LimitFunction } from "p-limit";
import type { Agent } from "../agent.ts";
import { sleep, unlessAborted } from "../base/abort.ts";
import { endingOf, isBusy, messageOf, outcomeOf, ToolloopError, usageError } from "../base/outcome.ts";
import type { Chat } from "../chat.ts";
import type { Entry } from "../loop/events.ts";
import { fold } from "../loop/fold.ts";
import { failedResult, type Result } from "../loop/result.ts";
import { newState, type State, ticketOf, uncheckedWrites, waitingCalls } from "../loop/state.ts";
import type { OpenOptions, RunOptions, Settlement } from "../options.ts";
import { NotWaiting } from "../rules/decisions.ts";
import { isStillServed, overviewOf, type Store } from "../store/store.ts";

const DEFAULT_PARALLEL = 16;
/** For each run at once, this many more may wait their turn. */
const QUEUE_FACTOR = 8;
const DRAIN_MS = 30_000;
/** Another process may be about to let go of a conversation, as when it has just paused. */
const BUSY_MS = 3000;
/** A replica may die while this one lives. */
const ADOPT_EVERY_MS = 30_000;

export interface ServiceOptions {
  /** Runs at once. */
  parallel?: number;
  warn(text: string): void;
}

export interface ServedCall extends Pick<OpenOptions, "vars" | "onEvent">, Pick<RunOptions, "signal" | "decision"> {
  key?: string;
  prompt?: string;
  /** Only the key was given, so the job must be there already. */
  asksAgain: boolean;
}

export class Service {
  readonly agents: Agent[];
  readonly #limit: LimitFunction;
  readonly #warn: (text: string) => void;
  readonly #stop = new AbortController();
  /** By conversation, the end of all the work that this process has for it. */
  readonly #turns = new Map<string, Promise<unknown>>();
  /** The calls that someone is settling at this moment. */
  readonly #claimed = new Set<string>();
  readonly #running = new Set<Promise<unknown>>();
  #adopter?: ReturnType<typeof setInterval>;

  constructor(agents: Agent[], { parallel = DEFAULT_PARALLEL, warn }: ServiceOptions) {
    const names = agents.map(({ name }) => name);
    const repeated = names.find((name, at) => names.indexOf(name) !== at);
    if (repeated) throw usageError(`Two agents are named ${repeated}. Give each a name of its own.`);
    this.agents = agents;
    this.#limit = pLimit(parallel);
    this.#warn = warn;
  }

  /** Each store once, with the names of the agents that use it. */
  get stores(): { store: Store; agents: string[] }[] {
    const byPlace = new Map<string, { store: Store; agents: string[] }>();
    for (const { name, wiring: { store } } of this.agents) {
      if (store) byPlace.set(store.place, { store, agents: [...byPlace.get(store.place)?.agents ?? [], name!] });
    }
    return [...byPlace.values()];
  }

  /** A conversation of one of these agents, by its whole id. */
  async find(id: string): Promise<{ agent: Agent; entries: Entry[]; state: State } | undefined> {
    for (const { store } of /^[\w-]+$/.test(id) ? this.stores : []) {
      const entries = [...await store.read(id)];
      const state = fold(entries);
      const agent = this.agents.find(({ name, wiring }) => name === state.agent && wiring.store?.place === store.place);
      if (agent) return { agent, entries, state };
    }
  }

  #track<T>(work: Promise<T>): Promise<T> {
    const ended = work.catch(() => {}).finally(() => this.#running.delete(ended));
    this.#running.add(ended);
    return work;
  }

  /** Work on one conversation goes in turn, so that this process never finds it busy with itself. */
  #inTurn<T>(id: string, work: () => Promise<T>): Promise<T> {
    const result = (this.#turns.get(id) ?? Promise.resolve()).then(work);
    const ended = result.catch(() => {}).finally(() => this.#turns.get(id) === ended && this.#turns.delete(id));
    this.#turns.set(id, ended);
    return this.#track(result);
  }

  async #run(
    agent: Agent,
    request: OpenOptions,
    run: (chat: Chat, options: RunOptions) => Promise<Result>,
    signal?: AbortSignal,
  ): Promise<Result> {
    const chat = await agent.chat(request, { header: { served: true } });
    try {
      return await run(chat, {
        signal: signal ? AbortSignal.any([signal, this.#stop.signal]) : this.#stop.signal,
        finishWrites: true,
      });
    } finally {
      await chat.close();
    }
  }

  /** A caller's job. A failure is in the result. */
  async call(agent: Agent, { prompt, decision, signal, asksAgain, ...request }: ServedCall): Promise<Result> {
    const run = (chat: Chat, options: RunOptions) => {
      if (asksAgain && !chat.state.prompts.length) {
        throw usageError(`There is no job with the key "${request.key}". Give the job's arguments too.`);
      }
      return chat.run(prompt, { ...options, decision, once: !asksAgain });
    };
    try {
      this.#stop.signal.throwIfAborted();
      if (this.#limit.pendingCount >= QUEUE_FACTOR * this.#limit.concurrency) {
        throw new ToolloopError("busy", "This server has all the work that it can take. Try again soon.");
      }
      const id = request.key === undefined ? crypto.randomUUID() : agent.wiring.idOfKey(request.key);
      return await this.#inTurn(id, () => this.#limit(() => this.#run(agent, request, run, signal)));
    } catch (error) {
      return failedResult(outcomeOf(error));
    }
  }

  /** Goes on with a conversation, with nobody waiting for its result. */
  #goOn(agent: Agent, id: string): void {
    // It has no turn while it queues, or a decision on its next call would have to queue too.
    this.#track(this.#limit(async () => {
      if (this.#stop.signal.aborted || this.#turns.has(id) && !await this.#isFreeSoon(id)) return;
      const result = await this.#inTurn(id, () =>
        this.#run(agent, { resume: id }, (chat, options) =>
          // It may have been seen to its end meanwhile, and a failure is not for this server to try again.
          isStillServed(overviewOf(chat.state, 0))
            ? chat.run(undefined, options)
            : Promise.resolve(failedResult({ kind: "stopped" }))));
      if (result.error && !["waiting", "terminated"].includes(endingOf(result))) this.#warn(`${id}: ${result.error}`);
    })).catch((error) => isBusy(error) || this.#warn(`${id}: ${messageOf(error)}`));
  }

  /** The work ahead of it may itself be waiting for a place, which this run must then give up. */
  async #isFreeSoon(id: string): Promise<boolean> {
    await unlessAborted(this.#turns.get(id), AbortSignal.timeout(BUSY_MS)).catch(() => {});
    return !this.#turns.has(id);
  }

  /** Does `act` to one call of a conversation, if `isDue` says that nobody else has. */
  async #settle(
    id: string,
    call: string,
    isDue: (state: State) => boolean,
    act: (chat: Chat) => Promise<void>,
  ): Promise<Agent> {
    const claim = `${id} ${call}`;
    const isMine = !this.#claimed.has(claim);
    this.#claimed.add(claim);
    try {
      for (const deadline = Date.now() + BUSY_MS;; await sleep(100)) {
        const found = await this.find(id);
        if (!isMine || !found || found.state.home || !isDue(found.state)) {
          throw new NotWaiting(found?.state ?? { ...newState(), id }, call);
        }
        try {
          await this.#inTurn(id, async () => {
            const chat = await found.agent.chat({ resume: id });
            await act(chat).finally(() => chat.close());
          });
          return found.agent;
        } catch (error) {
          if (!isBusy(error) || Date.now() > deadline) throw error;
        }
      }
    } finally {
      if (isMine) this.#claimed.delete(claim);
    }
  }

  /** Resolves once the decision is recorded. The run then goes on by itself. */
  async decide(id: string, call: string, { verdict, by }: Pick<Settlement, "verdict" | "by">): Promise<void> {
    const waits = (state: State) => waitingCalls(state).some((one) => ticketOf(one) === call);
    this.#goOn(
      await this.#settle(id, call, waits, (chat) => chat.decide({ verdict, by, calls: [call], how: "inbox" })),
      id,
    );
  }

  async markOutcome(id: string, call: string, done: boolean, by: string): Promise<void> {
    const isUnchecked = (state: State) => uncheckedWrites(state).some((write) => write.id === call);
    await this.#settle(id, call, isUnchecked, (chat) => chat.markOutcome(call, done, by));
  }

  /** Goes on with the runs that a server began and did not finish: now, and from time to time. */
  async adoptUnfinished(): Promise<void> {
    this.#adopter ??= setInterval(() => this.#limit.pendingCount || this.adoptUnfinished(), ADOPT_EVERY_MS).unref();
    try {
      for (const { store, agents } of this.stores) {
        for await (const { id, agent } of store.list({ agents, only: "served" })) {
          if (!this.#turns.has(id) && !await store.isBusy(id)) {
            this.#goOn(this.agents.find(({ name }) => name === agent)!, id);
          }
        }
      }
    } catch (error) {
      this.#warn(messageOf(error));
    }
  }

  /** Stops every run, but lets the writes under way finish. */
  async close(): Promise<void> {
    clearInterval(this.#adopter);
    this.#stop.abort(
      new ToolloopError("terminated", "The server is stopping. It goes on with this job when it starts again."),
    );
    await unlessAborted(Promise.all(this.#running), AbortSignal.timeout(DRAIN_MS)).catch(() => {});
  }
}
