// `logs show`, `logs view` and `logs export`: one conversation.
import { pathToFileURL } from "node:url";
import { replyText } from "../../../core/base/content.ts";
import type { JsonObject } from "../../../core/base/json.ts";
import { usageError } from "../../../core/base/outcome.ts";
import { type Cycle, cyclesOf, inputOf } from "../../../core/loop/cycles.ts";
import type { Entry } from "../../../core/loop/events.ts";
import { fold } from "../../../core/loop/fold.ts";
import { makeLogFolder, pageFile } from "../../../core/store/files/folder.ts";
import { journalText, requestBody } from "../../../core/store/format.ts";
import { writeText } from "../../../core/system/files.ts";
import { printable } from "../../../core/views/format.ts";
import { tell } from "../../../core/views/logs/story.ts";
import { LogText } from "../../../core/views/logs/text.ts";
import { painter } from "../../../core/views/terminal/screen.ts";
import type { Flags } from "../../flags.ts";
import { journalOf, withRecords } from "../../record.ts";
import { openInBrowser } from "../../ui/browser.ts";
import { print, printJson, screen } from "../../ui/report.ts";

function cycleJson({ number, attempts, calls, usage, costUsd, entries }: Cycle): JsonObject {
  return {
    cycle: number,
    text: replyText(attempts.at(-1)?.response?.message?.content ?? []),
    usage,
    cost_usd: costUsd,
    tool_calls: calls.map((call) => ({
      ...{ id: call.id, name: call.name, input: inputOf(call), status: call.result?.status ?? null },
      decision: call.decision && { ...call.decision, type: undefined, id: undefined, name: undefined },
    })),
    events: entries.map((entry) =>
      entry.type === "request" ? { ...entry, body: { sha256: entry.body.sha256 } } : entry
    ),
  };
}

function showRequest(entries: Entry[], { cycle, attempt }: Flags<"show">): void {
  if (!cycle) throw usageError("--request needs --cycle N.");
  const body = requestBody(entries, cycle, attempt);
  if (!body) {
    throw usageError(`There is no cycle ${cycle}${attempt ? `, attempt ${attempt},` : ""} in this conversation.`);
  }
  if (screen.streams) print(body.toString());
  else screen.out(body.toString());
}

function showStory(entries: Entry[], { cycle: number, format }: Flags<"show">): void {
  const cycles = cyclesOf(entries);
  const state = fold(entries);
  if (number && number > cycles.length) {
    throw usageError(`There is no cycle ${number}: this conversation has ${cycles.length}.`);
  }
  if (format === "json") {
    const { id, agent = null, key = null, vars, startedAt, settings, outcome, usage, costUsd } = state;
    const head = { session_id: id, agent, key, vars, started_at: new Date(startedAt), settings };
    const totals = { outcome: outcome?.kind ?? "unfinished", usage, total_cost_usd: costUsd };
    printJson(number ? cycleJson(cycles[number - 1]) : { ...head, ...totals, cycles: cycles.map(cycleJson) });
  } else if (number) {
    const text = new LogText(state.id, Infinity);
    for (const entry of cycles[number - 1].entries) text.add(entry);
    text.endCycle();
    screen.out(text.take().all);
  } else screen.out(`${[...tell(state, cycles, painter(1))].join("\n")}\n`);
}

export function show(flags: Flags<"show">, given: string): Promise<number> {
  return withRecords(flags, async (records) => {
    (flags.showsRequest ? showRequest : showStory)(await journalOf(records, given), flags);
    return 0;
  });
}

export function view(flags: Flags<"view">, given: string): Promise<number> {
  return withRecords(flags, async (records) => {
    const { viewerPage } = await import("../../../core/views/html/page.ts");
    const entries = await journalOf(records, given);
    const { id } = fold(entries.slice(0, 1));
    const { logDir = "logs" } = records;
    const file = flags.outputFile ?? pageFile(logDir, id);
    if (!flags.outputFile) makeLogFolder(logDir, "views");
    writeText(file, viewerPage(entries));
    if (flags.format === "json") printJson({ session_id: id, file });
    else print(file);
    if (screen.streams && flags.format !== "json") openInBrowser(pathToFileURL(file));
    return 0;
  });
}

export function exportJournal(flags: Flags<"export">, given: string): Promise<number> {
  return withRecords(flags, async (records) => {
    const text = journalText(await journalOf(records, given));
    if (flags.outputFile) writeText(flags.outputFile, text);
    else screen.out(screen.streams ? printable(text) : text);
    return 0;
  });
}
