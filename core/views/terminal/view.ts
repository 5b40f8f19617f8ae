// A run as a person watches it: the reply on standard output when that is a terminal, and the rest on standard error.
import { plural } from "../../base/text.ts";
import type { CallResult, Entry } from "../../loop/events.ts";
import type { Call } from "../../loop/ports.ts";
import type { Result } from "../../loop/result.ts";
import type { Progress, Toolset } from "../../loop/toolset.ts";
import {
  contentText,
  duration,
  oneLine,
  printable,
  remarkOn,
  spendingLine,
  STATUS_WORDS,
  toolChanges,
} from "../format.ts";
import { Markdown } from "./markdown.ts";
import { painter, type Screen, type Style } from "./screen.ts";

const MARKS: Record<CallResult["status"], [string, Style]> = {
  ok: ["✓", "green"],
  error: ["✗", "red"],
  unknown: ["?", "yellow"],
  rejected: ["-", "dim"],
  not_run: ["-", "dim"],
};

/** The three hooks that a Chat takes. */
export class TerminalView {
  readonly #screen: Screen;
  readonly #markdown?: Markdown;
  readonly #running = new Map<string, Call & { progress?: string }>();
  readonly #warned = new Set<string>();
  #toolset?: Toolset;
  #resumedWith?: Toolset;

  /** With `streams: false` it never writes to standard output. */
  constructor(screen: Screen, streams: boolean) {
    this.#screen = screen;
    if (streams) this.#markdown = new Markdown((text) => screen.out(text), painter(1), screen.width);
  }

  readonly onText = (delta: string): void => this.#markdown?.add(delta);

  readonly onProgress = ({ id }: Call, { progress, total, message }: Progress): void => {
    const call = this.#running.get(id), done = total ? `${Math.round(100 * progress / total)}%` : "";
    if (call) call.progress = `${done} ${message ?? ""}`;
  };

  readonly onEvent = (entry: Entry): void => {
    if (entry.type === "response" || entry.type === "end") this.#markdown?.end();
    this.#show(entry);
    if (entry.type === "end") this.#running.clear();
    if (entry.type === "end" || entry.type === "response" && !entry.failure) this.#screen.status();
    else if (["prompt", "request", "tool_call"].includes(entry.type)) {
      this.#screen.status(() => this.#waitingFor(entry));
    }
  };

  /** The tools that a resumed conversation had, so that a change can be told. */
  resumeFrom(toolset: Toolset | undefined): void {
    this.#toolset = this.#resumedWith = toolset;
  }

  #show(entry: Entry): void {
    const screen = this.#screen;
    switch (entry.type) {
      case "tools":
        if (this.#toolset) screen.note(printable(toolChanges(this.#toolset, entry.toolset)), "yellow");
        this.#toolset = entry.toolset;
        return;
      case "tool_call":
        return void this.#running.set(entry.id, { ...entry });
      case "tool_result": {
        const [mark, style] = MARKS[entry.status], input = JSON.stringify(this.#running.get(entry.id)?.input) ?? "";
        const end = entry.status === "ok" ? duration(entry.ms) : `${STATUS_WORDS[entry.status]}, ${duration(entry.ms)}`;
        const call = oneLine(`${entry.name} ${input}`, Math.max(entry.name.length + 2, screen.width - end.length - 5));
        this.#running.delete(entry.id);
        screen.note(`${screen.paint(style, mark)} ${call} ${screen.paint("dim", end)}`);
        if (entry.status === "error") {
          screen.note(`  ${oneLine(contentText(entry.content), 2 * screen.width - 4)}`, "dim");
        }
        if (entry.status === "unknown") {
          screen.note("  It may or may not have taken effect, and was not sent again.", "yellow");
        }
        return;
      }
      case "response":
        // A final failure is told once, as the run's outcome. A wrong guess at the tools is nobody's concern.
        if (entry.discarded === "stale_tools") this.#toolset = this.#resumedWith;
        if (entry.discarded === "stale_tools" || entry.discarded === "refusal") return;
        if (entry.failure && entry.failure.retryInMs === undefined) return;
        break;
      case "warning":
        if (this.#warned.has(entry.text)) return;
        this.#warned.add(entry.text);
    }
    const remark = remarkOn(entry);
    if (remark) {
      screen.note(
        entry.type === "nudge" ? oneLine(remark, 300) : printable(remark),
        entry.type === "decision" ? "dim" : "yellow",
      );
    }
  }

  #waitingFor({ at, type }: Entry): string {
    const calls = [...this.#running.values()].map(({ name, progress = "" }) => `${name} ${progress}`.trim());
    const what = calls.join(", ") || (type === "request" ? "Waiting for Claude" : "Starting");
    return `${oneLine(what, this.#screen.width - 14)} ${duration(Date.now() - at)}`;
  }
}

export function costLine({ num_turns, duration_ms, usage, total_cost_usd }: Result): string {
  const spending = spendingLine({ usage, costUsd: total_cost_usd });
  return `${plural(num_turns, "turn")} in ${duration(duration_ms)} · ${spending}`;
}
