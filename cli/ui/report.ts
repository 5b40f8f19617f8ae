// What commands print.
import { outcomeOf } from "../../core/base/outcome.ts";
import { grouped, plural } from "../../core/base/text.ts";
import type { Task } from "../../core/batch/ledger.ts";
import type { Pool } from "../../core/batch/pool.ts";
import { failedResult, type Result, type WaitingCall } from "../../core/loop/result.ts";
import { dollars, duration, indent, inputLines, printable } from "../../core/views/format.ts";
import { Screen } from "../../core/views/terminal/screen.ts";
import { inFlagTerms } from "../setting_flags.ts";

export const screen = new Screen();

export const print = (text: string): void => screen.out(`${printable(text)}\n`);
export const printJson = (value: unknown): void => print(JSON.stringify(value));

export const complain = (message: string): void =>
  screen.note(`${screen.paint("red", "toolloop:")} ${printable(inFlagTerms(message))}`);
export const warn = (message: string): void => screen.note(printable(inFlagTerms(message)), "yellow");

const warned = new Set<string>();

export function warnOnce(message: string): void {
  if (!warned.has(message)) warn(message);
  warned.add(message);
}

export const printResult = (result: Result): void =>
  printJson({ ...result, error: result.error && inFlagTerms(result.error) });

export function reportFailure(error: unknown, asJson: boolean): number {
  const result = failedResult(outcomeOf(error), performance.now());
  screen.status();
  complain(result.error!);
  if (asJson) printResult(result);
  return result.exit_code;
}

/** In full, because this is what a person approves. */
export function describeCall(
  { name, input, reason }: Pick<WaitingCall, "name" | "input"> & { reason?: string },
): string {
  const compact = JSON.stringify(input);
  const shown = compact.length > 60 || compact.includes("\\n") ? `\n${indent(inputLines(input))}` : ` ${compact}`;
  return printable(`${name}${shown}${reason ? `\n  It ${reason}.` : ""}`);
}

const BAR_WIDTH = 20;

/** Shows how far a batch or an eval has come, until `screen.status()` takes it away. */
export function showProgress(pool: Pool<Task>, noun: string): void {
  const startedAt = Date.now();
  screen.status(() => {
    const { pending, finished, failures, budget, economy } = pool;
    const bar = "█".repeat(Math.floor(BAR_WIDTH * finished / (pending.length || 1))).padEnd(BAR_WIDTH, "░");
    const left = finished ? duration((Date.now() - startedAt) / finished * (pending.length - finished)) : "?";
    const outlook = economy?.progress.sent
      ? `${grouped(economy.progress.answered)}/${grouped(economy.progress.sent)} requests answered`
      : `${left} left`;
    return `${bar} ${grouped(finished)}/${plural(pending.length, noun)} · ${failures} failed · ${
      dollars(budget.spentUsd)
    } · ${outlook}`;
  });
}
