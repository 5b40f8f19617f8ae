// A journal read back as its cycles, each with its calls and what became of them.
import type { JsonObject } from "../base/json.ts";
import type { Entry, EntryOf } from "./events.ts";
import type { Call } from "./ports.ts";
import { callsOf } from "./state.ts";
import { type OfferedTool, toolsByName } from "./toolset.ts";
import { noSpending, spend, type Spending } from "./usage.ts";

export interface CycleCall extends Call {
  /** Its input here is as Claude wrote it. `inputOf` gives the one that counts. */
  write: boolean;
  /** The text of an input that could not be read exactly. */
  unreadable?: string;
  mend?: EntryOf<"mend">;
  hold?: EntryOf<"hold">;
  decision?: EntryOf<"decision">;
  early?: EntryOf<"read_ahead">;
  checked?: EntryOf<"checked">;
  start?: EntryOf<"tool_call">;
  result?: EntryOf<"tool_result">;
}

/** One reply: what led up to it, each attempt at it, and the calls that it asked for. */
export interface Cycle extends Spending {
  number: number;
  /** All of its events, from the prompt or settings before its first request. */
  entries: Entry[];
  attempts: { request: EntryOf<"request">; response?: EntryOf<"response"> }[];
  calls: CycleCall[];
}

/** The calls in a reply that entered the history. */
export function callsIn(entry: Entry): Call[] {
  if (entry.type !== "response" || entry.discarded || entry.summary !== undefined) return [];
  return entry.message ? callsOf(entry.message) : [];
}

/** As it was sent, or would be. */
export const inputOf = ({ input, mend, decision, start }: CycleCall): JsonObject =>
  start?.input ?? decision?.input ?? mend?.input ?? input;

const FIELD_OF = {
  mend: "mend",
  hold: "hold",
  decision: "decision",
  tool_call: "start",
  tool_result: "result",
  checked: "checked",
} as const;

export function cyclesOf(entries: Iterable<Entry>): Cycle[] {
  const blank = (number: number): Cycle => ({ ...noSpending(), number, entries: [], attempts: [], calls: [] });
  const cycles = [blank(1)];
  const calls = new Map<string, CycleCall>();
  const early = new Map<string, EntryOf<"read_ahead">>();
  let tools = new Map<string, OfferedTool>();
  let answered = false;
  for (const entry of entries) {
    if (answered && ["request", "prompt", "nudge", "trim"].includes(entry.type)) {
      cycles.push(blank(cycles.length + 1));
      answered = false;
    }
    const cycle = cycles.at(-1)!;
    cycle.entries.push(entry);
    if (entry.type === "tools") tools = toolsByName(entry.toolset);
    else if (entry.type === "read_ahead") early.set(entry.id, entry);
    else if (entry.type === "request") cycle.attempts.push({ request: entry });
    else if (entry.type === "response") {
      cycle.attempts.at(-1)!.response = entry;
      spend(cycle, entry.message?.usage, entry.costUsd);
      answered = !!entry.message && !entry.discarded;
      cycle.calls = callsIn(entry).map((call) => (
        {
          ...call,
          write: tools.get(call.name)?.readOnly === false,
          unreadable: entry.unreadable?.[call.id],
          early: early.get(call.id),
        }
      ));
      early.clear();
      for (const call of cycle.calls) calls.set(call.id, call);
    } else if (entry.type in FIELD_OF && "id" in entry) {
      const call = calls.get(entry.id) ?? {} as CycleCall;
      if (entry.type === "hold") call.decision = undefined;
      Object.assign(call, { [FIELD_OF[entry.type as keyof typeof FIELD_OF]]: entry });
    }
  }
  return cycles;
}
