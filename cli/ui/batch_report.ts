// What a batch tells at its end.
import type { Agent } from "../../core/agent.ts";
import { endingOf, ENDINGS } from "../../core/base/outcome.ts";
import { plural } from "../../core/base/text.ts";
import type { Batch } from "../../core/batch/batch.ts";
import { kindOf } from "../../core/batch/pool.ts";
import { UNALLOWED } from "../../core/loop/state.ts";
import { dollars, duration, indent, printable } from "../../core/views/format.ts";
import type { Flags } from "../flags.ts";
import { commandLine, typedFlags } from "./hints.ts";
import { complain, describeCall, screen, warn } from "./report.ts";

function explainHowToSettle(
  agent: Agent,
  { ledger }: Batch,
  calls: string[],
  words: string[],
  template: string[],
): void {
  // Naming the listing means that this command, run twice, cannot approve a later call unseen.
  const listing = ledger.listings + (ledger.unlisted.length ? 1 : 0);
  const command = commandLine(agent, "batch", ...words, "--approve", "--listing", String(listing), ...template);
  screen.note(`These calls wait for a decision:\n${indent(calls.join("\n"))}\n\nTo approve them all:\n  ${command}`);
  screen.note('To settle some, add --row ID or --call ID. To reject, put --reject "why" in place of --approve.\n');
  ledger.markListed();
}

/** Tells how the rows stand, and gives the exit code. */
export function summarise(
  agent: Agent,
  batch: Batch,
  flags: Flags<"batch">,
  template: string | undefined,
  ms: number,
): number {
  const { pool, rows } = batch;
  const count = { done: 0, failed: 0, waiting: 0, unfinished: 0 };
  const unknown: string[] = [];
  const calls: string[] = [];
  let isPriced = true;
  let liveUsd = 0;
  for (const { id } of rows) {
    const standing = pool.standingOf(id);
    count[kindOf(standing)]++;
    isPriced &&= standing?.total_cost_usd !== null;
    liveUsd += standing?.liveUsd ?? standing?.total_cost_usd ?? 0;
    if (standing?.unknown) unknown.push(id);
    for (const call of standing?.waiting_calls ?? []) {
      calls.push(`${printable(`Row ${id}, call ${call.id}:`)} ${describeCall({ ...UNALLOWED, ...call })}`);
    }
  }
  if (calls.length) {
    explainHowToSettle(agent, batch, calls, typedFlags(flags), template === undefined ? [] : ["--", template]);
  }
  if (unknown.length) {
    warn(`Check what took effect in these rows, which have a write with an unknown outcome: ${unknown.join(", ")}`);
  }
  const { done, failed, waiting, unfinished } = count;
  const counts = `${done} done, ${failed} failed, ${waiting} waiting, ${unknown.length} with an unknown write`;
  const estimate = flags.economy && isPriced ? `, against about ${dollars(liveUsd)} live` : "";
  screen.note(`${plural(rows.length, "row")}: ${counts}, ${unfinished} unfinished`);
  screen.note(
    `${duration(ms)} · ${dollars(isPriced ? pool.budget.spentUsd : null)}${estimate} · ${printable(flags.outputFile!)}`,
  );
  if (pool.stopped) complain(pool.stopped.message!);
  if (failed || unfinished) screen.note("The same command again goes on with the rows that are not done.", "dim");

  if (pool.stopped && pool.stopped.kind !== "max_budget") return ENDINGS[pool.stopped.kind].exit;
  if (failed) return ENDINGS.failed.exit;
  if (pool.stopped) return ENDINGS.max_budget.exit;
  if (waiting) return ENDINGS.waiting.exit;
  if (unfinished) {
    return ENDINGS[endingOf(rows.map(({ id }) => pool.resultOf(id)).find((result) => kindOf(result) === "unfinished")!)]
      .exit;
  }
  return unknown.length ? ENDINGS.unknown_outcome.exit : 0;
}
