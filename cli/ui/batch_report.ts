// What a batch tells while it runs, and at its end.
import { ENDINGS } from "../../core/base/outcome.ts";
import { grouped, plural } from "../../core/base/text.ts";
import { type Batch, kindOf } from "../../core/batch/batch.ts";
import type { Row } from "../../core/batch/rows.ts";
import { dollars, duration, indent, printable } from "../../core/views/format.ts";
import type { BatchFlags } from "../flags.ts";
import { commandLine, flagWords, KEPT_FLAGS } from "./hints.ts";
import { complain, describeCall, screen, warn } from "./report.ts";

const BAR_WIDTH = 20;

/** Rows that have not begun have no record yet, so the command that goes on must repeat their settings too. */
const REPEATED_FLAGS = [
  ...KEPT_FLAGS,
  ...["input", "output", "idField", "parallel", "limit", "maxErrors", "jsonSchema"],
  ...["model", "systemPrompt", "maxTokens", "effort", "maxResultChars", "deny"],
] as (keyof BatchFlags)[];

export function progressLine({ pending, finished, failures, spentUsd }: Batch, ms: number): string {
  const bar = "█".repeat(Math.floor(BAR_WIDTH * finished / pending.length)).padEnd(BAR_WIDTH, "░");
  const left = finished ? duration(ms / finished * (pending.length - finished)) : "?";
  const rows = `${grouped(finished)}/${grouped(pending.length)} rows`;
  return `${bar} ${rows} · ${failures} failed · ${dollars(spentUsd)} · ${left} left`;
}

function explainHowToSettle(calls: string[], template: string, flags: BatchFlags): void {
  const command = commandLine("batch", ...flagWords(flags, REPEATED_FLAGS), "--approve", "--", template);
  screen.note(`These calls wait for a decision:\n${indent(calls.join("\n"))}\n\nTo approve them all:\n  ${command}`);
  screen.note('To settle some, add --row ID or --call ID. To reject, put --reject "why" in place of --approve.\n');
}

/** Tells how the rows stand, and gives the exit code. */
export function summarise(work: Batch, rows: Row[], template: string, flags: BatchFlags, ms: number): number {
  const count = { done: 0, failed: 0, waiting: 0, unfinished: 0 }, unknown: string[] = [], calls: string[] = [];
  let priced = true;
  for (const row of rows) {
    const standing = work.standingOf(row);
    count[kindOf(standing)]++;
    priced &&= standing?.total_cost_usd !== null;
    if (standing?.unknown) unknown.push(row.id);
    for (const call of standing?.waiting_calls ?? []) {
      calls.push(`${printable(`Row ${row.id}, call ${call.id}:`)} ${describeCall(call)}`);
    }
  }
  if (calls.length) explainHowToSettle(calls, template, flags);
  if (unknown.length) {
    warn(`Check what took effect in these rows, which have a write with an unknown outcome: ${unknown.join(", ")}`);
  }
  const { done, failed, waiting, unfinished } = count;
  const counts = `${done} done, ${failed} failed, ${waiting} waiting, ${unknown.length} with an unknown write`;
  screen.note(`${plural(rows.length, "row")}: ${counts}, ${unfinished} unfinished`);
  screen.note(`${duration(ms)} · ${dollars(priced ? work.spentUsd : null)} · ${printable(flags.output)}`);
  if (work.stopped) complain(work.stopped.message!);
  if (failed || unfinished) screen.note("The same command again goes on with the rows that are not done.", "dim");

  const stop = work.stopped ? ENDINGS[work.stopped.kind].exit : 0;
  if (stop && stop !== ENDINGS.max_budget.exit) return stop;
  return failed ? 1 : stop || (waiting ? 5 : unknown.length ? 7 : 0);
}
