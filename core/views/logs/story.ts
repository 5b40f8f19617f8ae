// A conversation told briefly, for `logs show`.
import { clip, plural } from "../../base/text.ts";
import type { Entry } from "../../loop/events.ts";
import type { State } from "../../loop/state.ts";
import type { Cycle, CycleCall } from "../cycles.ts";
import {
  contentText,
  duration,
  indent,
  oneLine,
  printable,
  remarkOn,
  spendingLine,
  STATUS_WORDS,
  timestamp,
} from "../format.ts";
import type { Paint } from "../terminal/screen.ts";

const RESULT_CHARS = 400;

export const statusOf = ({ start, result }: CycleCall): string =>
  result ? STATUS_WORDS[result.status] : start ? "started, with no result" : "not run yet";

export function* tell(state: State, cycles: Cycle[], paint: Paint): Generator<string> {
  yield paint("bold", printable(`Conversation ${state.id}`));
  yield printable(
    `${timestamp(state.startedAt).slice(0, 19)} UTC · ${state.settings.model} · ${plural(state.cycles, "cycle")}`,
  );
  yield spendingLine(state);
  for (const cycle of cycles) for (const entry of cycle.entries) yield* linesOf(entry, cycle, paint);
  const open = cycles.at(-1)!.calls.filter(({ result }) => !result);
  if (open.length) yield "";
  for (const call of open) yield paint("yellow", `${callLine(call)}: ${statusOf(call)}`);
}

const callLine = ({ name, input }: CycleCall): string => printable(`→ ${name} ${clip(JSON.stringify(input), 2000)}`);

function* linesOf(entry: Entry, cycle: Cycle, paint: Paint): Generator<string> {
  const remark = remarkOn(entry);
  switch (entry.type) {
    case "prompt":
      return yield `\n${paint("cyan", indent(printable(entry.text), "> "))}`;
    case "request": {
      if (entry !== cycle.attempts[0].request) return;
      const ms = cycle.attempts.reduce((sum, { response }) => sum + (response?.http.ms ?? 0), 0);
      const facts = `${duration(ms)} · ${spendingLine(cycle)}`;
      return yield `\n${paint("bold", `Cycle ${cycle.number}`)} ${paint("dim", facts)}`;
    }
    case "response":
      if (!entry.message || entry.discarded) break;
      for (const block of entry.message.content) {
        if (block.type === "thinking" && block.thinking) {
          yield paint("dim", indent(printable(`(thinking) ${block.thinking}`)));
        }
        if (block.type === "text" && block.text.trim()) yield indent(printable(block.text));
        if (block.type === "server_tool_use") {
          yield paint("dim", `  searched for tools: ${oneLine(JSON.stringify(block.input), 200)}`);
        }
      }
      break;
    case "tool_result": {
      const call = cycle.calls.find(({ id }) => id === entry.id)!, status = `${statusOf(call)}, ${duration(entry.ms)}`;
      yield `  ${callLine(call)} ${paint(entry.status === "ok" ? "dim" : "red", `(${status})`)}`;
      return yield paint("dim", `    ${oneLine(contentText(entry.content), RESULT_CHARS)}`);
    }
    case "server":
      return yield paint("dim", `  ${oneLine(`[${entry.server} ${entry.stream}] ${entry.text}`, 200)}`);
    case "end":
      return yield `\n${printable(`Ended: ${entry.outcome.kind}. ${entry.outcome.message ?? ""}`.trim())}`;
  }
  if (remark) yield paint("yellow", indent(printable(remark)));
}
