// Asks Claude again from some cycle on. Its calls are answered from the record, and never reach a server.
import { systemClock } from "../base/abort.ts";
import { ENDINGS, ToolloopError, usageError } from "../base/outcome.ts";
import { scrub } from "../base/secrets.ts";
import { Conversation, type ConversationOptions, type RunOptions } from "../loop/conversation.ts";
import type { Entry } from "../loop/events.ts";
import { fold } from "../loop/fold.ts";
import type { Call, Model, Tools } from "../loop/ports.ts";
import type { Result } from "../loop/result.ts";
import { sameCall } from "../loop/state.ts";
import { openRecording, warningsTo } from "../recording.ts";
import { readJournal } from "../store/files/read.ts";
import { callsIn, type CycleCall, cyclesOf } from "../views/cycles.ts";
import type { Difference } from "./compare.ts";
import { differs } from "./player.ts";

export interface RerunOptions extends ConversationOptions, Pick<RunOptions, "maxSteps" | "maxBudgetUsd" | "signal"> {
  claude: Model;
  apiKey: string;
  from: number;
  /** Replaces the prompt that cycle `from` belongs to. */
  prompt?: string;
  logDir?: string;
  onEvent(entry: Entry): void;
}

/** The start of a record, as a conversation of its own, with `prompt` in place of its last one. */
function branchOf(start: Entry[], id: string, prompt: string | undefined): Entry[] {
  const lastPrompt = start.findLastIndex(({ type }) => type === "prompt"), at = Date.now();
  const past = start.map((entry, index): Entry => {
    if (entry.type === "session") return { ...entry, id, at, home: "replay" };
    return entry.type === "prompt" && index === lastPrompt ? { ...entry, text: prompt ?? entry.text } : entry;
  });
  const hasReplies = start.some(({ type }) => type === "response");
  return prompt !== undefined && hasReplies ? [...past, { type: "trim", at, what: "thinking" }] : past;
}

export async function rerun(
  file: string,
  options: RerunOptions,
): Promise<{ differences: Difference[]; result: Result }> {
  const { claude, apiKey, from, logDir, onEvent } = options, entries = [...readJournal(file)], id = crypto.randomUUID();
  const cut = entries.findIndex((entry) => entry.type === "request" && entry.cycle === from);
  if (cut < 0) throw usageError(`There is no cycle ${from} in this conversation.`);
  const past = branchOf(entries.slice(0, cut), id, scrub(options.prompt, [apiKey])), cycles = cyclesOf(entries);
  const expected = cycles.slice(from - 1).flatMap(({ calls }) => calls);
  const earlier = cycles.slice(0, from - 1).flatMap(({ calls }) => calls);
  const unused = new Set(expected), made: (Call & { cycle: number })[] = [];
  let toolset = fold(past).toolset!;

  /** A read may be answered twice from one recording. A write that is made once more than it was has no recording. */
  const recordingOf = (call: Call): CycleCall | undefined =>
    [...unused].find((other) => sameCall(other, call)) ??
      [...earlier, ...expected].findLast((other) => other.start?.write === false && sameCall(other, call));
  const tools: Tools = {
    list: () => Promise.resolve(toolset),
    scrub: (value) => scrub(value, [apiKey]),
    run({ calls, onResult }) {
      for (const call of calls) {
        const recording = recordingOf(call);
        if (!recording?.result) throw differs(`The record has no result for this call to ${call.name}.`);
        unused.delete(recording);
        const { type: _, at: __, ...result } = recording.result;
        onResult({ ...result, id: call.id, ms: 0 });
        // The tools change when the call that changed them has been made again.
        const following = cycles.find(({ calls }) => calls.includes(recording))!.entries.findLast((entry) =>
          entry.type === "tools"
        );
        if (following && following.at >= recording.result.at) toolset = following.toolset;
      }
      return Promise.resolve();
    },
  };

  const { journal, views, release } = openRecording(id, logDir, warningsTo(onEvent));
  try {
    for (const entry of past) journal?.append(entry);
    const conversation = new Conversation({
      id,
      past,
      home: "replay",
      ports: { model: claude, tools, journal, clock: systemClock },
      views: [
        ...views,
        onEvent,
        (entry, { cycles: cycle }) => made.push(...callsIn(entry).map((call) => ({ ...call, cycle }))),
      ],
    }, { ...options, allow: ["*"], approve: () => true });
    const later = entries.slice(cut).filter((entry) => entry.type === "prompt");
    let result = await conversation.run(undefined, options);
    for (const { text, output } of later) {
      if (!result.is_error) result = await conversation.run(text, { ...options, schema: output?.schema });
    }
    const { kind, message = "" } = conversation.outcome!, differences = firstDifference(expected, made);
    const cutShort = ENDINGS[kind].exit && kind !== "differs" && kind !== "unknown_outcome";
    if (cutShort && (!differences.length || made.every((call, at) => expected[at] && sameCall(call, expected[at])))) {
      throw new ToolloopError(kind, message);
    }
    return { differences, result };
  } finally {
    await release();
  }
}

function firstDifference(expected: Call[], made: (Call & { cycle: number })[]): Difference[] {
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
