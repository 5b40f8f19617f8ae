// `logs`, `logs show` and `logs why`.
import process from "node:process";
import { textOf } from "../../core/base/content.ts";
import { type Ending, ENDINGS, messageOf, usageError } from "../../core/base/outcome.ts";
import { fold } from "../../core/loop/fold.ts";
import { globTest } from "../../core/rules/globs.ts";
import { findJournal } from "../../core/store/files/folder.ts";
import { type Listing, listSessions, sessionsMentioning } from "../../core/store/files/listing.ts";
import { readJournal, requestBody } from "../../core/store/files/read.ts";
import { type Cycle, cyclesOf } from "../../core/views/cycles.ts";
import { dollars, indent, minuteOf, oneLine, table } from "../../core/views/format.ts";
import { tell } from "../../core/views/logs/story.ts";
import { LogText } from "../../core/views/logs/text.ts";
import { describe, explain } from "../../core/views/logs/why.ts";
import { painter } from "../../core/views/terminal/screen.ts";
import type { OutputFlags } from "../flags.ts";
import { print, printJson, screen, warn } from "../ui/report.ts";
import { parseWhen } from "../when.ts";

export type LogFlags = OutputFlags & { logDir: string };

interface ListFlags extends LogFlags {
  tool?: string;
  outcome?: string;
  since?: string;
  until?: string;
  limit?: number;
}

function outcomeTest(wanted: string): (listing: Listing) => boolean {
  const endingOf = ({ outcome }: Listing) => ENDINGS[outcome as Ending];
  if (wanted === "error") return (listing) => listing.outcome !== "waiting" && endingOf(listing)?.exit > 0;
  if (wanted === "waiting") return (listing) => listing.waiting;
  const known = [...Object.keys(ENDINGS), "unfinished", "damaged"];
  if (known.includes(wanted)) return (listing) => listing.outcome === wanted;
  if (Object.values(ENDINGS).some(({ subtype }) => subtype === wanted)) {
    return (listing) => endingOf(listing)?.subtype === wanted;
  }
  throw usageError(`--outcome takes "error", or one of: ${known.join(", ")}.`);
}

export function list(flags: ListFlags): number {
  const { logDir, tool, outcome, limit = screen.streams && flags.outputFormat === "text" ? 20 : Infinity } = flags;
  const since = flags.since ? parseWhen(flags.since, "--since") : 0;
  const until = flags.until ? parseWhen(flags.until, "--until", "end") : Infinity;
  const isTool = globTest([tool ?? "", `*__${tool}`]), endedSo = outcome ? outcomeTest(outcome) : () => true;
  const found: Listing[] = [];
  let more = false;
  for (const listing of listSessions(logDir)) {
    const inTime = listing.startedAt >= since && listing.startedAt <= until;
    if (!inTime || !endedSo(listing) || tool && !listing.tools.some(isTool)) continue;
    if ((more = found.length === limit)) break;
    found.push(listing);
  }
  if (flags.outputFormat === "json") {
    printJson(found.map(({ id, startedAt, prompt, outcome, waiting, cycles, costUsd, tools }) => (
      {
        session_id: id,
        started_at: new Date(startedAt),
        prompt,
        outcome,
        waiting,
        cycles,
        total_cost_usd: costUsd,
        tools,
      }
    )));
  } else if (found.length) print(listingTable(found));
  else screen.note(`No conversations were found in ${logDir}.`);
  if (more && !flags.limit) screen.note(`These are the latest ${limit}. --limit lists more.`, "dim");
  return 0;
}

function listingTable(found: Listing[]): string {
  const cells = found.map((
    { id, startedAt, outcome, cycles, costUsd },
  ) => [id, minuteOf(startedAt), outcome, String(cycles), dollars(costUsd)]);
  const [heading, ...rows] = table([["ID", "STARTED (UTC)", "OUTCOME", "CYCLES", "COST"], ...cells]);
  const width = rows.reduce((most, { length }) => Math.max(most, length), heading.length) + 2;
  const room = screen.streams ? screen.width - width - 1 : 200;
  // A whole id leaves a narrow terminal no room for the prompt beside it.
  const withPrompt = (row: string, prompt: string) =>
    room < 30 ? `${row}\n  ${oneLine(prompt, screen.width - 3)}` : row.padEnd(width) + oneLine(prompt, room);
  const lines = rows.map((row, at) => withPrompt(row, found[at].prompt));
  return [room < 30 ? heading : withPrompt(heading, "PROMPT"), ...lines].join("\n");
}

function cycleJson({ number, attempts, calls, usage, costUsd, entries }: Cycle): unknown {
  const reply = attempts.at(-1)?.response?.message;
  return {
    cycle: number,
    text: textOf(reply?.content ?? [], ""),
    usage,
    cost_usd: costUsd,
    tool_calls: calls.map(({ id, name, input, result }) => ({ id, name, input, status: result?.status ?? null })),
    events: entries.map((entry) =>
      entry.type === "request" ? { ...entry, body: { sha256: entry.body.sha256 } } : entry
    ),
  };
}

export function show(given: string, flags: LogFlags & { cycle?: number; attempt?: number; request?: boolean }): number {
  const file = findJournal(flags.logDir, given), { cycle: number, attempt } = flags;
  if (flags.request) {
    if (!number) throw usageError("--request needs --cycle N.");
    const body = requestBody(readJournal(file), number, attempt);
    if (!body) {
      throw usageError(`There is no cycle ${number}${attempt ? `, attempt ${attempt},` : ""} in this conversation.`);
    }
    if (screen.streams) print(body.toString());
    else process.stdout.write(body);
    return 0;
  }
  const entries = [...readJournal(file)], cycles = cyclesOf(entries), state = fold(entries);
  if (number && number > cycles.length) {
    throw usageError(`There is no cycle ${number}: this conversation has ${cycles.length}.`);
  }
  if (flags.outputFormat === "json") {
    const { id, startedAt, settings, outcome, usage, costUsd } = state;
    const head = {
      session_id: id,
      started_at: new Date(startedAt),
      settings,
      outcome: outcome?.kind ?? "unfinished",
      usage,
      total_cost_usd: costUsd,
    };
    printJson(number ? cycleJson(cycles[number - 1]) : { ...head, cycles: cycles.map(cycleJson) });
  } else if (number) {
    const text = new LogText(state.id, Infinity);
    for (const entry of cycles[number - 1].entries) text.add(entry);
    text.endCycle();
    screen.out(text.take().all);
  } else screen.out(`${[...tell(state, cycles, painter(1))].join("\n")}\n`);
  return 0;
}

export function why(value: string, flags: LogFlags): number {
  if (!value) throw usageError("The value is empty. Give one that a tool call used, such as an order's id.");
  const found = [...sessionsMentioning(flags.logDir, value)].flatMap(({ id, file, changedAt }) => {
    try {
      const explanation = explain(readJournal(file), value);
      return explanation ? [{ session_id: id, last_used_at: new Date(changedAt), ...explanation }] : [];
    } catch (error) {
      warn(messageOf(error));
      return [];
    }
  });
  if (flags.outputFormat === "json") printJson(found);
  else if (!found.length) print(`No tool call in ${flags.logDir} used ${JSON.stringify(value)}.`);
  else {
    const heading = ({ session_id, last_used_at }: typeof found[number]) =>
      `${session_id}  ${minuteOf(+last_used_at)} UTC`;
    print(found.map((one) => `${heading(one)}\n${indent(describe(one))}`).join("\n\n"));
  }
  return 0;
}
