// Where a value in a tool call came from.
import { textOf } from "../../base/content.ts";
import { escapeRegExp, plural } from "../../base/text.ts";
import { type CycleCall, cyclesOf, inputOf } from "../../loop/cycles.ts";
import type { Entry } from "../../loop/events.ts";
import { asRecorded } from "../../store/store.ts";
import { oneLine } from "../format.ts";
import { callStatus, notesOn } from "../remarks.ts";

const CONTEXT_CHARS = 70;

export interface Origin {
  /** `nowhere`: nothing that Claude was given holds the value, so it worked it out or made it up. */
  source: "prompt" | "system_prompt" | "tool_definitions" | "tool_result" | "fixed_argument" | "approver" | "nowhere";
  tool?: string;
  cycle?: number;
  excerpt?: string;
}

export interface Explanation {
  origin: Origin;
  calls: (Pick<CycleCall, "id" | "name" | "input"> & { cycle: number; status: string; notes: string[] })[];
}

const leavesOf = (value: unknown): string[] =>
  typeof value === "object" && value ? Object.values(value).flatMap(leavesOf) : [String(value)];

function seenIn(entry: Entry): (Origin & { text: string }) | undefined {
  if (entry.type === "prompt") return { source: "prompt", text: entry.text };
  if (entry.type === "history") return { source: "prompt", text: leavesOf(entry.messages).join("\n") };
  if (entry.type === "settings") return { source: "system_prompt", text: entry.settings.system ?? "" };
  if (entry.type === "tool_result") return { source: "tool_result", tool: entry.name, text: textOf(entry.content) };
  if (entry.type !== "tools") return undefined;
  const { tools, instructions = "" } = entry.toolset;
  return {
    source: "tool_definitions",
    text: [instructions, ...leavesOf(tools.map(({ definition }) => definition))].join("\n"),
  };
}

/** Undefined when no call used the value. It must stand whole: O1 is not found in O10. */
export function explain(entries: Iterable<Entry>, value: string): Explanation | undefined {
  const escaped = [value, asRecorded(value)].map(escapeRegExp);
  const pattern = new RegExp(`(?<![a-z\\d])(?:${escaped.join("|")})(?![a-z\\d])`, "i");
  const cycles = cyclesOf(entries);
  const calls = cycles.flatMap(({ number, calls }) =>
    calls.filter((call) => leavesOf([call.input, inputOf(call)]).some((leaf) => pattern.test(leaf))).map((call) => (
      {
        id: call.id,
        name: call.name,
        input: inputOf(call),
        cycle: number,
        status: callStatus(call),
        notes: notesOn(call),
      }
    ))
  );
  if (!calls.length) return undefined;

  const first = cycles[calls[0].cycle - 1].calls.find(({ id }) => id === calls[0].id)!;
  if (!leavesOf(first.input).some((leaf) => pattern.test(leaf))) {
    const isFixed = leavesOf(first.mend?.input).some((leaf) => pattern.test(leaf));
    return { origin: { source: isFixed ? "fixed_argument" : "approver", cycle: calls[0].cycle }, calls };
  }

  // An example in a tool's description is a source only when nothing else is.
  let origin: Origin = { source: "nowhere" };
  for (const { number, entries } of cycles.slice(0, calls[0].cycle)) {
    for (const entry of entries) {
      if (number === calls[0].cycle && entry.type === "response" && entry.message && !entry.discarded) {
        return { origin, calls };
      }
      const { text = "", ...seen } = seenIn(entry) ?? {};
      const at = text.search(pattern);
      if (at < 0) continue;
      const excerpt = oneLine(text.slice(Math.max(0, at - CONTEXT_CHARS), at + value.length + CONTEXT_CHARS), 400);
      origin = { ...seen as Origin, cycle: number, excerpt };
      if (origin.source !== "tool_definitions") return { origin, calls };
    }
  }
  return { origin, calls };
}

function describeOrigin({ source, tool, cycle, excerpt }: Origin): string {
  if (source === "nowhere") return "It appears nowhere in what Claude was given: Claude worked it out, or made it up.";
  if (source === "approver") return "It did not come from Claude: the person who approved the call put it in.";
  if (source === "fixed_argument") return "It did not come from Claude: it is a fixed argument.";
  const place = source === "tool_result" ? `result of ${tool}, in cycle ${cycle}` : source.replace("_", " ");
  return `It first appeared in the ${place}:\n  ${excerpt}`;
}

export function describe({ origin, calls }: Explanation): string {
  const uses = calls.flatMap(({ cycle, name, input, status, notes }) => [
    `  cycle ${cycle}: ${name} ${oneLine(JSON.stringify(input), 200)} (${status})`,
    ...notes.map((note) => `    ${note}`),
  ]);
  return [describeOrigin(origin), `It was used in ${plural(calls.length, "call")}:`, ...uses].join("\n");
}
