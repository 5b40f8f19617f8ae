// The loop's ports as Restate's durable steps. After a crash Restate runs the loop again from its start, and gives each
// finished step its stored value, so all that the loop sees, even the time, must come out of a step.
import { RestatePromise, type WorkflowContext } from "@restatedev/restate-sdk";
import { timeoutError } from "../base/abort.ts";
import { textBlock } from "../base/content.ts";
import { sha256 } from "../base/hash.ts";
import { outcomeOf, ToolloopError } from "../base/outcome.ts";
import { head } from "../base/text.ts";
import type { CallResult } from "../loop/events.ts";
import { type Call, type Group, type Ports, runOne } from "../loop/ports.ts";
import { ownResult, UNKNOWN_OUTCOME } from "../loop/schedule.ts";
import { NO_TOOLS, type Notice, toolsByName, type Toolset } from "../loop/toolset.ts";

/** Restate does not fail a value over 32 MiB: it runs the step again, for ever. */
const MAX_VALUE_CHARS = 4_000_000;

export interface Live extends Pick<Ports, "model" | "tools" | "counts"> {
  /** Once this aborts, steps are left for another worker. */
  stopping: AbortSignal;
  /** Runs a write, so that a worker that is asked to stop can let it finish. */
  guard<T>(write: () => Promise<T>): Promise<T>;
}

export const journalKey = (part: number): string => `journal.${part}`;

const hashes = new WeakMap<Toolset, string>();

function hashOf(toolset: Toolset): string {
  if (!hashes.has(toolset)) hashes.set(toolset, sha256(JSON.stringify(toolset)));
  return hashes.get(toolset)!;
}

function fit(result: CallResult): CallResult {
  if (JSON.stringify(result).length <= MAX_VALUE_CHARS) return result;
  const large = JSON.stringify(result.content).length > MAX_VALUE_CHARS;
  const content = result.content.map((block) =>
    !large ? block : textBlock(
      block.type === "text"
        ? head(block.text, MAX_VALUE_CHARS / 8)
        : `[This ${block.type} is too large for the cluster.]`,
    )
  );
  return { ...result, content, raw: undefined, whole: result.whole && head(result.whole, MAX_VALUE_CHARS / 2) };
}

export class Steps {
  readonly ports: Ports;
  readonly #ctx: WorkflowContext;
  readonly #live: Live;
  /** Tells this attempt at the workflow from every other. */
  readonly #attempt = crypto.randomUUID();
  readonly #warned = new Set<string>();
  #now = 0;
  #limit?: { ms: number; at: number };
  #stop = new AbortController();
  #listener?: (notice: Notice) => void;
  #toolset?: Toolset;
  #unsaved = "";
  #parts = 0;

  constructor(ctx: WorkflowContext, live: Live) {
    this.#ctx = ctx;
    this.#live = live;
    this.ports = {
      model: {
        resolve: (model) => live.model.resolve(model),
        traits: (model) => live.model.traits(model),
        send: (body, options) =>
          this.#step("request", (signal) => live.model.send(body, { ...options, signal, onCall: undefined })),
      },
      counts: live.counts && { charge: (...charging) => this.#step("count", () => live.counts!.charge(...charging)) },
      tools: {
        list: () => this.#list(),
        run: (group) => this.#run(group),
        scrub: (value) => live.tools.scrub(value),
        listen: (listener) => {
          this.#listener = listener;
          return () => this.#listener = undefined;
        },
      },
      // The claim before a write is the step that makes its start durable.
      journal: {
        append: (entry) => void (this.#unsaved += `${JSON.stringify(entry)}\n`),
        flush() {},
        sync: () => Promise.resolve(),
      },
      clock: {
        now: () => this.#now,
        sleep: async (ms) => {
          await ctx.sleep(Math.max(0, Math.min(ms, (this.#limit?.at ?? Infinity) - this.#now)));
          await this.#step("wake", () => null);
        },
      },
    };
  }

  /** Starts a round. The signal aborts after the first step that ends past the time limit. */
  async begin(timeoutMs: number | undefined): Promise<AbortSignal> {
    this.#now = await this.#ctx.date.now();
    this.#limit = timeoutMs ? { ms: timeoutMs, at: this.#now + timeoutMs } : undefined;
    this.#stop = new AbortController();
    return this.#stop.signal;
  }

  /** Puts the journal's new lines in the workflow's state, where a client can fetch them. */
  save(): void {
    for (let from = 0; from < this.#unsaved.length; from += MAX_VALUE_CHARS) {
      this.#ctx.set(journalKey(this.#parts++), this.#unsaved.slice(from, from + MAX_VALUE_CHARS));
    }
    this.#unsaved = "";
  }

  #start<T>(
    name: string,
    action: (signal: AbortSignal) => T | Promise<T>,
    { listens = true, claimed = false } = {},
  ): RestatePromise<{ value: T; at: number; notices: Notice[] }> {
    this.save();
    return this.#ctx.run(name, async () => {
      const leave = () => this.#live.stopping.aborted && !claimed ? new Promise(() => {}) : undefined;
      await leave();
      const notices: Notice[] = [];
      const stopListening = listens ? this.#live.tools.listen?.((notice) => notices.push(notice)) : undefined;
      const signal = this.#limit
        ? AbortSignal.timeout(Math.max(0, this.#limit.at - Date.now()) + 1)
        : new AbortController().signal;
      try {
        const value = await action(signal);
        await leave(); // it may have failed only because this worker's servers were closing
        return { value, at: Date.now(), notices };
      } finally {
        stopListening?.();
      }
    });
  }

  #take<T>({ value, at, notices }: { value: T; at: number; notices: Notice[] }): T {
    this.#now = Math.max(this.#now, at);
    for (const notice of notices) {
      if (notice.type !== "warning" || !this.#warned.has(notice.text)) this.#listener?.(notice);
      if (notice.type === "warning") this.#warned.add(notice.text);
    }
    if (this.#limit && this.#now >= this.#limit.at) this.#stop.abort(timeoutError(this.#limit.ms));
    return value;
  }

  async #step<T>(name: string, action: (signal: AbortSignal) => T | Promise<T>): Promise<T> {
    return this.#take(await this.#start(name, action));
  }

  async #list(): Promise<Toolset> {
    const known = this.#toolset && hashOf(this.#toolset);
    const { toolset, failure } = await this.#step(
      "tools",
      (): Promise<{ toolset?: Toolset; failure?: ReturnType<typeof outcomeOf> }> =>
        this.#live.tools.list().then(
          (live) => hashOf(live) === known ? {} : { toolset: live },
          (error) => ({ failure: outcomeOf(error) }),
        ),
    );
    if (failure) throw new ToolloopError(failure.kind, failure.message);
    return this.#toolset = toolset ?? this.#toolset!;
  }

  /**
   * Restate runs an interrupted step again. So a write is first claimed in a step of its own, and only the attempt that
   * made the claim may send it. Any later attempt reports an unknown outcome.
   */
  async #run(group: Group): Promise<void> {
    const { calls, write } = group;
    const claimant = write ? await this.#step("claim", () => this.#attempt) : this.#attempt;
    const make = (call: Call, signal: AbortSignal): Promise<CallResult | null> | CallResult => {
      if (claimant !== this.#attempt) return ownResult(call, "unknown", `The worker was lost. ${UNKNOWN_OUTCOME}`);
      return write ? this.#live.guard(() => this.#call(call, group, signal)) : this.#call(call, group, signal);
    };
    const steps = calls.map((call, at) =>
      this.#start(call.name, (signal) => make(call, signal), { listens: at === 0, claimed: write })
    );
    for (const step of await RestatePromise.all(steps)) {
      const result = this.#take(step);
      if (result) group.onResult(result);
    }
  }

  async #call(call: Call, group: Group, signal: AbortSignal): Promise<CallResult | null> {
    // A worker that takes over a run has not been asked for its tools in it, and its servers may differ.
    const toolset = await this.#live.tools.list().catch(() => NO_TOOLS);
    const tool = toolsByName(toolset).get(call.name);
    const server = tool?.server ?? "";
    if (!tool || toolset.origins?.[server] !== this.#toolset?.origins?.[server]) {
      return ownResult(call, "error", "Not run: this worker lacks that tool, or has another config for its server.");
    }
    const result = await runOne(this.#live.tools, call, { ...group, signal });
    return result ? fit(result) : null;
  }
}
