// Asks Claude again from some cycle on. Its calls are answered from the record, and never reach a server.
import type { Agent } from "../agent.ts";
import { isMedia, textBlock } from "../base/content.ts";
import { errorOf, ToolloopError, usageError, wasAnswered } from "../base/outcome.ts";
import type { Scrub } from "../base/secrets.ts";
import { combine } from "../definition.ts";
import { Budget } from "../loop/budget.ts";
import { callsIn, type Cycle, type CycleCall, cyclesOf } from "../loop/cycles.ts";
import { type Entry, JOURNAL_VERSION } from "../loop/events.ts";
import { fold } from "../loop/fold.ts";
import type { Call, Group, Tools } from "../loop/ports.ts";
import type { Result } from "../loop/result.ts";
import type { Verdict } from "../loop/run.ts";
import { sameCall } from "../loop/state.ts";
import type { Toolset } from "../loop/toolset.ts";
import type { AgentOptions, OpenOptions, RunOptions } from "../options.ts";
import { copyJournal } from "../store/copy.ts";
import type { Wiring } from "../wiring.ts";
import type { Difference } from "./compare.ts";

export interface RerunOptions extends Pick<RunOptions, "signal">, Pick<OpenOptions, "onEvent"> {
  from: number;
  /** Replaces the prompt that cycle `from` belongs to. */
  prompt?: string;
}

type Made = Call & { cycle: number };

/** The start of a record, as a conversation of its own, with `prompt` in place of its last one. */
function branchOf(start: Entry[], id: string, prompt: string | undefined): Entry[] {
  const lastPrompt = start.findLastIndex(({ type }) => type === "prompt");
  const at = Date.now();
  const past = start.map((entry, index): Entry => {
    if (entry.type === "session") {
      return {
        type: "session",
        at,
        version: JOURNAL_VERSION,
        id,
        home: "replay",
        agent: entry.agent,
        vars: entry.vars,
      };
    }
    // What the start cost was spent once, in the conversation that it comes from.
    if (entry.type === "response") return { ...entry, costUsd: entry.costUsd && 0 };
    if (entry.type !== "prompt" || index !== lastPrompt || prompt === undefined) return entry;
    return { ...entry, text: prompt, content: entry.content && [...entry.content.filter(isMedia), textBlock(prompt)] };
  });
  const hasReplies = start.some(({ type }) => type === "response");
  return prompt !== undefined && hasReplies ? [...past, { type: "trim", at, what: "thinking" }] : past;
}

/** The Tools port, answered from the calls of these cycles. The tools on offer are today's, if the agent has any. */
class RecordedTools implements Tools {
  readonly scrub: Scrub;
  readonly #live?: Tools;
  readonly #cycles: Cycle[];
  readonly #unused: Set<CycleCall>;
  #toolset: Toolset;

  constructor({ tools, servers, options }: Wiring, cycles: Cycle[], expected: CycleCall[], toolset: Toolset) {
    this.scrub = tools.scrub;
    this.#live = servers.names.length || options.tools?.length ? tools : undefined;
    this.#cycles = cycles;
    this.#unused = new Set(expected);
    this.#toolset = toolset;
  }

  list(): Promise<Toolset> {
    return this.#live?.list() ?? Promise.resolve(this.#toolset);
  }

  /** A read may be answered twice from one recording. A write that is made once more than it was has no recording. */
  recordingOf(call: Call): CycleCall | undefined {
    const isSame = (other: CycleCall) => [other, other.mend, other.start].some((form) => form && sameCall(form, call));
    return [...this.#unused].find(isSame) ??
      this.#cycles.flatMap(({ calls }) => calls).findLast((other) => !other.write && isSame(other));
  }

  // deno-lint-ignore require-await
  async run({ calls, onResult }: Group): Promise<void> {
    for (const call of calls) {
      const recording = this.recordingOf(call);
      if (!recording?.result) {
        throw new ToolloopError("differs", `The record has no result for this call to ${call.name}.`);
      }
      this.#unused.delete(recording);
      const { type: _, at, ...result } = recording.result;
      onResult({ ...result, id: call.id, ms: 0 });
      // The tools change when the call that changed them has been made again.
      const following = this.#cycles.find(({ calls }) => calls.includes(recording))!.entries.findLast((entry) =>
        entry.type === "tools"
      );
      if (following && following.at >= at) this.#toolset = following.toolset;
    }
  }
}

/** A call that waits gets the decision that it got then. Nobody has decided about any other. */
function recordedVerdict({ decision }: Partial<CycleCall> = {}): Verdict {
  if (!decision || decision.how === "rule") return "later";
  return decision.verdict === "no"
    ? { reject: decision.reason ?? "", by: decision.by }
    : { input: decision.input ?? {}, by: decision.by };
}

export async function rerun(
  agent: Agent,
  entries: Entry[],
  { from, prompt, signal, onEvent }: RerunOptions,
): Promise<{ differences: Difference[]; result: Result }> {
  const { wiring } = agent;
  const id = crypto.randomUUID();
  const cut = entries.findIndex((entry) => entry.type === "request" && entry.cycle === from);
  if (cut < 0) throw usageError(`There is no cycle ${from} in this conversation.`);
  const past = branchOf(entries.slice(0, cut), id, wiring.tools.scrub(prompt));
  const cycles = cyclesOf(entries);
  const expected = cycles.slice(from - 1).flatMap(({ calls }) => calls);
  const tools = new RecordedTools(wiring, cycles, expected, fold(past).toolset!);
  const made: Made[] = [];
  const model = wiring.claude;

  await copyJournal(wiring.store, id, past);
  const chat = await agent.chat({ onEvent }, {
    header: { id, home: "replay" },
    ports: { model, tools },
    past,
    definition: combine<AgentOptions>(wiring.options, { allow: ["*"] }),
    hooks: { approve: (call) => recordedVerdict(tools.recordingOf(call)) },
    view: (entry, { cycles: cycle }) => made.push(...callsIn(entry).map((call) => ({ ...call, cycle }))),
  });
  try {
    const options = { signal, maxBudgetUsd: new Budget(wiring.options.maxBudgetUsd) };
    let result = await chat.run(undefined, options);
    for (const { text, content, output } of entries.slice(cut).filter((entry) => entry.type === "prompt")) {
      if (!result.is_error) result = await chat.run(content ?? text, { ...options, schema: output?.schema });
    }
    const { kind } = chat.outcome!;
    const differences = firstDifference(expected, made);
    const wasCutShort = !wasAnswered(kind) && kind !== "differs" && kind !== "waiting";
    if (wasCutShort && made.every((call, at) => expected[at] && sameCall(call, expected[at]))) {
      throw errorOf(chat.outcome!);
    }
    return { differences, result };
  } finally {
    await chat.close();
  }
}

function firstDifference(expected: Call[], made: Made[]): Difference[] {
  const at = [...made, undefined].findIndex((call, index) =>
    !call || !expected[index] || !sameCall(call, expected[index])
  );
  if (!made[at] && !expected[at]) return [];
  const show = (call?: Call) => call ? `${call.name} ${JSON.stringify(call.input)}` : "no further call";
  return [{
    what: `The first call that differs${made[at] ? `, in cycle ${made[at].cycle}` : ""}`,
    diff: `-${show(expected[at])}\n+${show(made[at])}`,
  }];
}
