import type { Cycle } from "../../loop/cycles.ts";
import type { Entry } from "../../loop/events.ts";
import { duration } from "../format.ts";
import { type Markup, markup } from "./markup.ts";

export interface Bar {
  kind: "model" | "read" | "write" | "bad";
  label: string;
  from: number;
  ms: number;
}

/** Each cycle's bars, on a clock that stands still between runs and while a person is asked, which can take all night. */
export function barsOf(cycles: Cycle[]): Bar[][] {
  let idle = 0;
  let previous: Entry | undefined;
  const startedAt = new Map<string, number>();
  return cycles.map(({ entries, calls }) =>
    entries.flatMap((entry): Bar[] => {
      // A run that was killed has no end: the next one begins by giving up on its call, or by asking again.
      const wasKilled = entry.type === "tool_result" && entry.status === "unknown" && !entry.ms ||
        previous?.type === entry.type &&
          (entry.type === "request" || entry.type === "tool_call" && startedAt.has(entry.id));
      if (!previous || previous.type === "end" || previous.type === "hold" || wasKilled) {
        idle += entry.at - (previous?.at ?? 0);
      }
      previous = entry;
      const now = entry.at - idle;
      if (
        entry.type === "read_ahead" ||
        entry.type === "tool_call" && !calls.some(({ id, early }) => early && id === entry.id)
      ) {
        startedAt.set(entry.id, now);
      }
      if (entry.type === "response") {
        return [{
          kind: entry.failure ? "bad" : "model",
          label: "Claude",
          ms: entry.http.ms,
          from: Math.max(0, now - entry.http.ms),
        }];
      }
      const call = entry.type === "tool_result" && calls.find(({ id, start }) => start && id === entry.id);
      if (!call) return [];
      const kind = entry.status !== "ok" ? "bad" : call.write ? "write" : "read";
      return [{ kind, label: call.name, ms: entry.ms, from: startedAt.get(call.id)! }];
    })
  );
}

/** Each bar goes in the first lane that is free, so that calls side by side do not cover each other. */
function inLanes(bars: Bar[]): Bar[][] {
  const lanes: Bar[][] = [];
  for (const bar of bars.toSorted((a, b) => a.from - b.from)) {
    const free = lanes.find((lane) =>
      lane.at(-1)!.from + Math.max(lane.at(-1)!.ms, lane.at(-1)!.kind === "model" ? 0 : 1) <= bar.from
    );
    if (free) free.push(bar);
    else lanes.push([bar]);
  }
  return lanes;
}

export const endOf = (bars: Bar[]): number => bars.reduce((latest, { from, ms }) => Math.max(latest, from + ms), 0);

export function waterfall(barsByCycle: Bar[][]): Markup {
  const total = endOf(barsByCycle.flat()) || 1;
  const percent = (ms: number) => (100 * ms / total).toFixed(2);
  const key = [["model", "Claude"], ["read", "read"], ["write", "write"], ["bad", "failed"]];
  const draw = ({ kind, label, from, ms }: Bar) =>
    markup`<i class="${kind}" style="left:${percent(from)}%;width:${percent(ms)}%"
title="${label}: ${duration(ms)}"></i>`;
  const row = (bars: Bar[], at: number) => {
    const took = bars.length ? duration(endOf(bars) - Math.min(...bars.map(({ from }) => from))) : "";
    const cycle = at + 1;
    return markup`<a class="row" href="#cycle-${cycle}" aria-label="Cycle ${cycle}, ${took}">
<span>${cycle}</span><span>${
      inLanes(bars).map((lane) => markup`<span class="track">${lane.map(draw)}</span>`)
    }</span><span>${took}</span></a>`;
  };
  return markup`<h2>Time by cycle</h2>
<div class="legend soft">${key.map(([kind, label]) => markup`<span><i class="${kind}"></i>${label}</span>`)}</div>
${barsByCycle.map(row)}`;
}
