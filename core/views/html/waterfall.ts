import type { Cycle } from "../cycles.ts";
import { duration } from "../format.ts";
import { type Markup, markup } from "./markup.ts";

export interface Bar {
  kind: "model" | "read" | "write" | "bad";
  label: string;
  from: number;
  ms: number;
}

/** Each cycle's bars, on a clock that stands still between runs: an approval can take all night. */
export function barsOf(cycles: Cycle[]): Bar[][] {
  let idle = 0, stoppedAt: number | undefined = 0;
  return cycles.map(({ entries, calls }) =>
    entries.flatMap((entry): Bar[] => {
      if (stoppedAt !== undefined) idle += entry.at - stoppedAt;
      stoppedAt = entry.type === "end" ? entry.at : undefined;
      const bar = (kind: Bar["kind"], label: string, ms: number) => {
        return [{ kind, label, ms, from: Math.max(0, entry.at - idle - ms) }];
      };
      if (entry.type === "response") return bar(entry.failure ? "bad" : "model", "Claude", entry.http.ms);
      const start = entry.type === "tool_result" && calls.find(({ id }) => id === entry.id)?.start;
      return start ? bar(entry.status !== "ok" ? "bad" : start.write ? "write" : "read", entry.name, entry.ms) : [];
    })
  );
}

export const endOf = (bars: Bar[]): number => bars.reduce((latest, { from, ms }) => Math.max(latest, from + ms), 0);

export function waterfall(barsByCycle: Bar[][]): Markup {
  const total = endOf(barsByCycle.flat()) || 1, percent = (ms: number) => (100 * ms / total).toFixed(2);
  const key = [["model", "Claude"], ["read", "read"], ["write", "write"], ["bad", "failed"]];
  const draw = ({ kind, label, from, ms }: Bar) =>
    markup`<i class="${kind}" style="left:${percent(from)}%;width:${percent(ms)}%"
title="${label}: ${duration(ms)}"></i>`;
  const row = (bars: Bar[], at: number) => {
    const took = bars.length ? duration(endOf(bars) - bars[0].from) : "", cycle = at + 1;
    return markup`<a class="row" href="#cycle-${cycle}" aria-label="Cycle ${cycle}, ${took}">
<span>${cycle}</span><span class="track">${bars.map(draw)}</span><span>${took}</span></a>`;
  };
  return markup`<h2>Time by cycle</h2>
<div class="legend soft">${key.map(([kind, label]) => markup`<span><i class="${kind}"></i>${label}</span>`)}</div>
${barsByCycle.map(row)}`;
}
