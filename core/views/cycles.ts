import type { JsonObject } from "../base/json.ts";
import type { Entry, EntryOf } from "../loop/events.ts";
import type { Call } from "../loop/ports.ts";
import { noSpending, spend, type Spending } from "../loop/usage.ts";

export interface CycleCall extends Call {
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
  const uses = entry.message?.content.filter((block) => block.type === "tool_use") ?? [];
  return uses.map(({ id, name, input }) => ({ id, name, input: input as JsonObject }));
}

export function cyclesOf(entries: Iterable<Entry>): Cycle[] {
  const blank = (number: number): Cycle => ({ ...noSpending(), number, entries: [], attempts: [], calls: [] });
  const cycles = [blank(1)];
  let answered = false;
  for (const entry of entries) {
    const opensNext = ["request", "prompt", "nudge", "trim"].includes(entry.type);
    if (answered && opensNext) {
      cycles.push(blank(cycles.length + 1));
      answered = false;
    }
    const cycle = cycles.at(-1)!;
    cycle.entries.push(entry);
    if (entry.type === "request") cycle.attempts.push({ request: entry });
    else if (entry.type === "response") {
      cycle.attempts.at(-1)!.response = entry;
      spend(cycle, entry.message?.usage, entry.costUsd);
      answered = !!entry.message && !entry.discarded;
      cycle.calls = callsIn(entry);
    } else if (entry.type === "tool_call" || entry.type === "tool_result") {
      Object.assign(
        cycle.calls.find(({ id }) => id === entry.id) ?? {},
        entry.type === "tool_call" ? { start: entry } : { result: entry },
      );
    }
  }
  return cycles;
}
