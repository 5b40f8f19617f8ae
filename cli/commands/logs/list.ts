// `logs`, `logs why` and `logs cost`: questions about many conversations.
import pMap from "p-map";
import type { JsonObject } from "../../../core/base/json.ts";
import { type Ending, ENDINGS, messageOf, usageError } from "../../../core/base/outcome.ts";
import { grouped, plural } from "../../../core/base/text.ts";
import { fold } from "../../../core/loop/fold.ts";
import { describeWaiting } from "../../../core/loop/result.ts";
import { globTest } from "../../../core/rules/globs.ts";
import { costsIn } from "../../../core/store/costs.ts";
import type { Overview, Store } from "../../../core/store/store.ts";
import { dollars, indent, minuteOf, oneLine, printable, table } from "../../../core/views/format.ts";
import { describe, explain, type Explanation } from "../../../core/views/logs/why.ts";
import type { Flags } from "../../flags.ts";
import { withRecords } from "../../record.ts";
import { print, printJson, screen, warn } from "../../ui/report.ts";
import { parseWhen } from "../../when.ts";

function outcomeTest(wanted: string | undefined): (overview: Overview) => boolean {
  const ending = ({ outcome }: Overview) => ENDINGS[outcome as Ending];
  if (wanted === undefined) return () => true;
  if (wanted === "error") return (overview) => overview.outcome !== "waiting" && ending(overview)?.exit > 0;
  if (wanted === "waiting") return (overview) => overview.waiting;
  const known = [...Object.keys(ENDINGS), "unfinished", "damaged"];
  if (known.includes(wanted)) return (overview) => overview.outcome === wanted;
  if (Object.values(ENDINGS).some(({ subtype }) => subtype === wanted)) {
    return (overview) => ending(overview)?.subtype === wanted;
  }
  throw usageError(`--outcome takes "error", or one of: ${known.join(", ")}.`);
}

function periodOf({ since, until }: { since?: string; until?: string }): { since: number; until: number } {
  return {
    since: since ? parseWhen(since, "--since") : 0,
    until: until ? parseWhen(until, "--until", "end") : Infinity,
  };
}

export function list(flags: Flags<"logs">): Promise<number> {
  const { tool, outcome, format, limit = screen.streams && format !== "json" ? 20 : Infinity } = flags;
  const { since, until } = periodOf(flags);
  const isTool = globTest([tool ?? "", `*__${tool}`]);
  const endedSo = outcomeTest(outcome);
  return withRecords(flags, async ({ store, agents }) => {
    const found: Overview[] = [];
    let hasMore = false;
    for await (
      const overview of store.list({ agents, changedSince: since, only: outcome === "waiting" ? outcome : undefined })
    ) {
      const isInTime = overview.startedAt >= since && overview.startedAt <= until;
      if (!isInTime || !endedSo(overview) || tool && !overview.tools.some(isTool)) continue;
      hasMore = found.length === limit;
      if (hasMore) break;
      found.push(overview);
    }
    if (format === "json") {
      printJson(await pMap(found, (overview) => overviewJson(store, overview), { concurrency: 4 }));
    } else if (found.length) print(overviewTable(found));
    else screen.note(printable(`No conversations were found in ${store.place}.`));
    if (hasMore && !flags.limit) screen.note(`These are the latest ${limit}. --limit lists more.`, "dim");
    return 0;
  });
}

async function overviewJson(store: Store, overview: Overview): Promise<JsonObject> {
  const { id, agent = null, key = null, startedAt, prompt, outcome, waiting, cycles, costUsd, tools } = overview;
  return {
    session_id: id,
    ...{ agent, key, started_at: new Date(startedAt), prompt, outcome, waiting },
    waiting_calls: waiting ? describeWaiting(fold(await store.read(id))) : [],
    ...{ cycles, total_cost_usd: costUsd, tools },
  };
}

function overviewTable(found: Overview[]): string {
  const cells = found.map(({ id, startedAt, outcome, home, cycles, costUsd }) => {
    const ending = home === "trial" || home === "replay" ? home : outcome;
    return [id, minuteOf(startedAt), ending, String(cycles), dollars(costUsd)];
  });
  const [heading, ...rows] = table([["ID", "STARTED (UTC)", "OUTCOME", "CYCLES", "COST"], ...cells]);
  const width = rows.reduce((most, { length }) => Math.max(most, length), heading.length) + 2;
  const room = screen.streams ? screen.width - width - 1 : 200;
  // A whole id leaves a narrow terminal no room for the prompt beside it.
  const withPrompt = (row: string, prompt: string) =>
    room < 30 ? `${row}\n  ${oneLine(prompt, screen.width - 3)}` : row.padEnd(width) + oneLine(prompt, room);
  const lines = rows.map((row, at) => withPrompt(row, found[at].prompt));
  return [room < 30 ? heading : withPrompt(heading, "PROMPT"), ...lines].join("\n");
}

export function why(flags: Flags<"why">, value: string): Promise<number> {
  if (!value) throw usageError("The value is empty. Give one that a tool call used, such as an order's id.");
  return withRecords(flags, async ({ store, agents }) => {
    const found: (Explanation & { session_id: string; last_used_at: Date })[] = [];
    for await (const { id, changedAt } of store.list({ agents, mentions: value })) {
      try {
        const explanation = explain(await store.read(id), value);
        if (explanation) found.push({ session_id: id, last_used_at: new Date(changedAt), ...explanation });
      } catch (error) {
        warn(messageOf(error));
      }
    }
    const told = found.map((one) => `${one.session_id}  ${minuteOf(+one.last_used_at)} UTC\n${indent(describe(one))}`);
    if (flags.format === "json") printJson(found);
    else print(told.join("\n\n") || `No tool call in ${store.place} used ${JSON.stringify(value)}.`);
    return 0;
  });
}

export function cost(flags: Flags<"cost">): Promise<number> {
  const { groupBy: by = "day" } = flags;
  return withRecords(flags, async ({ store, agents }) => {
    const lines = await costsIn(store, { by, agents, ...periodOf(flags) }, (error) => warn(messageOf(error)));
    const totalOf = (figure: "usd" | "requests" | "unpriced") => lines.reduce((sum, line) => sum + line[figure], 0);
    if (flags.format === "json") {
      printJson(
        lines.map(({ name, usd, requests }) => ({ [by]: name, total_cost_usd: Number(usd.toFixed(8)), requests })),
      );
    } else {
      const all = [...lines, { name: "Total", usd: totalOf("usd"), requests: totalOf("requests") }];
      const cells = all.map(({ name, usd, requests }) => [name, grouped(Math.round(requests)), dollars(usd)]);
      print(table([[by.toUpperCase(), "REQUESTS", "COST"], ...cells]).join("\n"));
    }
    if (totalOf("unpriced")) {
      warn(`This leaves out ${plural(totalOf("unpriced"), "request")} to a model with no known price.`);
    }
    return 0;
  });
}
