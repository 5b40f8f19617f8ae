// A conversation told briefly, for `logs show`.
import type { Message } from "@anthropic-ai/sdk/resources/messages";
import { isString } from "../../base/json.ts";
import { clip, plural } from "../../base/text.ts";
import { type Cycle, type CycleCall, inputOf } from "../../loop/cycles.ts";
import type { Entry } from "../../loop/events.ts";
import type { State } from "../../loop/state.ts";
import { contentText, duration, indent, oneLine, printable, spendingLine, timestamp } from "../format.ts";
import { callStatus, notesOn, partsOf, promptText, remarkOn, remarkOnCall, serverWork, sourcesOf } from "../remarks.ts";
import type { Paint } from "../terminal/screen.ts";

const RESULT_CHARS = 400;

export function* tell(state: State, cycles: Cycle[], paint: Paint): Generator<string> {
  yield paint("bold", printable(`Conversation ${state.id}`));
  yield printable(
    `${timestamp(state.startedAt).slice(0, 19)} UTC · ${state.settings.model} · ${plural(state.cycles, "cycle")}`,
  );
  const about = [
    state.agent && `agent ${state.agent}`,
    state.key && `key ${state.key}`,
    state.home && `a ${state.home === "cluster" ? "copy from a cluster" : state.home}`,
  ];
  if (about.some(Boolean)) yield printable(about.filter(Boolean).join(" · "));
  yield spendingLine(state);
  for (const cycle of cycles) for (const entry of cycle.entries) yield* linesOf(entry, cycle, paint);
  const open = cycles.at(-1)!.calls.filter(({ result }) => !result);
  if (open.length) yield "";
  for (const call of open) {
    yield paint("yellow", `${callLine(call)}: ${callStatus(call)}`);
    yield* notesOn(call).map((note) => printable(`  ${note}`));
  }
}

const callLine = (call: CycleCall): string =>
  printable(`→ ${call.name} ${clip(call.unreadable ?? JSON.stringify(inputOf(call)), 2000)}`);

function* linesOf(entry: Entry, cycle: Cycle, paint: Paint): Generator<string> {
  const remark = remarkOn(entry);
  switch (entry.type) {
    case "prompt":
      return yield `\n${paint("cyan", indent(printable(promptText(entry)), "> "))}`;
    case "request": {
      if (entry !== cycle.attempts[0].request) return;
      const ms = cycle.attempts.reduce((sum, { response }) => sum + (response?.http.ms ?? 0), 0);
      const facts = `${duration(ms)} · ${spendingLine(cycle)}`;
      return yield `\n${paint("bold", `Cycle ${cycle.number}`)} ${paint("dim", facts)}`;
    }
    case "response":
      if (!entry.message || entry.discarded) break;
      yield* replyLines(entry.message, paint);
      break;
    case "tool_result": {
      const call = cycle.calls.find(({ id }) => id === entry.id)!;
      yield `  ${callLine(call)} ${
        paint(entry.status === "ok" ? "dim" : "red", `(${callStatus(call)}, ${duration(entry.ms)})`)
      }`;
      yield* notesOn(call).map((note) => printable(`    ${note}`));
      return yield paint("dim", `    ${oneLine(contentText(entry.content), RESULT_CHARS)}`);
    }
    case "checked":
      return yield printable(`  ${entry.name}: ${remarkOnCall(entry)}`);
    case "server":
      return yield paint("dim", `  ${oneLine(`[${entry.server} ${entry.stream}] ${entry.text}`, 200)}`);
    case "end":
      return yield `\n${printable(`Ended: ${entry.outcome.kind}. ${entry.outcome.message ?? ""}`.trim())}`;
  }
  if (remark) yield paint("yellow", indent(printable(remark)));
}

function* replyLines({ content }: Message, paint: Paint): Generator<string> {
  for (const part of partsOf(content)) {
    const work = isString(part) ? undefined : serverWork(part);
    if (isString(part)) yield indent(printable(part));
    else if (part.type === "thinking" && part.thinking) {
      yield paint("dim", indent(printable(`(thinking) ${part.thinking}`)));
    } else if (work) {
      yield paint("dim", indent(printable(clip(work, 2000)), part.type === "server_tool_use" ? "  ⇢ " : "    "));
    }
  }
  yield* sourcesOf(content).map((source) => paint("dim", printable(`  Source: ${source}`)));
}
