// What commands print at the end.
import { outcomeOf } from "../../core/base/outcome.ts";
import { type Result, resultOf } from "../../core/loop/result.ts";
import { newState } from "../../core/loop/state.ts";
import { indent, printable } from "../../core/views/format.ts";
import { Screen } from "../../core/views/terminal/screen.ts";

export const screen = new Screen();

export const print = (text: string): void => screen.out(`${printable(text)}\n`);
export const printJson = (value: unknown): void => print(JSON.stringify(value));

export const complain = (message: string): void =>
  screen.note(`${screen.paint("red", "toolloop:")} ${printable(message)}`);
export const warn = (message: string): void => screen.note(printable(message), "yellow");

const warned = new Set<string>();

export function warnOnce(message: string): void {
  if (!warned.has(message)) warn(message);
  warned.add(message);
}

export function reportFailure(error: unknown, asJson: boolean): number {
  const result = resultOf(newState(), outcomeOf(error), performance.now());
  screen.status();
  complain(result.error!);
  if (asJson) printJson(result);
  return result.exit_code;
}

/** In full, because this is what a person approves. */
export function describeCall({ name, input, repeats_unknown }: Omit<Result["waiting_calls"][number], "id">): string {
  const compact = JSON.stringify(input);
  const shown = compact.length > 60 ? `\n${indent(JSON.stringify(input, null, 2))}` : ` ${compact}`;
  const caution = repeats_unknown ? "\n  This was sent before, and may already have taken effect." : "";
  return printable(name + shown + caution);
}
