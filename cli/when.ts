import { usageError } from "../core/base/outcome.ts";

const UNIT_MS: Record<string, number> = { s: 1000, m: 60_000, h: 3_600_000, d: 86_400_000, w: 604_800_000 };

/** An age such as `30d`, or an ISO date. A bare number is days, and a bare date starts or ends that day in UTC. */
export function parseWhen(text: string, flag: string, edge: "start" | "end" = "start"): number {
  const age = /^(\d+(?:\.\d+)?) ?(s|m|h|d|w|days?|hours?|weeks?)?$/.exec(text);
  if (age) return Date.now() - Number(age[1]) * UNIT_MS[age[2]?.[0] ?? "d"];
  const iso = /^\d{4}-\d\d-\d\d([T ][\d:.]+)?(Z|[+-][\d:]+)?$/.exec(text);
  const at = iso ? Date.parse(iso[1] && !iso[2] ? `${text.replace(" ", "T")}Z` : text) : NaN;
  if (Number.isNaN(at)) {
    throw usageError(`${flag} takes an age such as 12h or 30d, or a date such as 2027-01-31, not "${text}".`);
  }
  return edge === "end" && !iso![1] ? at + UNIT_MS.d - 1 : at;
}
