// A run as a person watches it: the reply on standard output when that is a terminal, and the rest on standard error.
import type { ContentBlock, Message } from "@anthropic-ai/sdk/resources/messages";
import { isString } from "../../base/json.ts";
import { plural } from "../../base/text.ts";
import type { CallResult, Entry, EntryOf } from "../../loop/events.ts";
import type { Call } from "../../loop/ports.ts";
import type { Result } from "../../loop/result.ts";
import { callsOf, isPaused } from "../../loop/state.ts";
import { type Progress, sameOffer, type Toolset } from "../../loop/toolset.ts";
import type { Watchers } from "../../options.ts";
import { contentText, duration, oneLine, printable, spendingLine, wrapped } from "../format.ts";
import { describeDecision, partsOf, remarkOn, serverWork, sourcesOf, STATUS_WORDS, toolChanges } from "../remarks.ts";
import type { Markdown } from "./markdown.ts";
import { painter, type Screen, type Style } from "./screen.ts";

const MARKS: Record<CallResult["status"], [string, Style]> = {
  ok: ["✓", "green"],
  error: ["✗", "red"],
  unknown: ["?", "yellow"],
  denied: ["✗", "red"],
  rejected: ["-", "dim"],
  not_run: ["-", "dim"],
};

/** With `streams: false` it never writes to standard output. */
export async function terminalView(screen: Screen, streams: boolean): Promise<TerminalView> {
  const markdown = streams
    ? new (await import("./markdown.ts")).Markdown((text) => screen.out(text), painter(1), screen.width)
    : undefined;
  return new TerminalView(screen, markdown);
}

/** The hooks that a chat takes. */
export class TerminalView {
  readonly #screen: Screen;
  readonly #markdown?: Markdown;
  readonly #running = new Map<string, Call & { progress?: string }>();
  readonly #decisions = new Map<string, string>();
  readonly #warned = new Set<string>();
  #toolset?: Toolset;
  #resumedWith?: Toolset;

  constructor(screen: Screen, markdown?: Markdown) {
    this.#screen = screen;
    this.#markdown = markdown;
  }

  get hooks(): Watchers {
    return { onEvent: this.onEvent, onText: this.#markdown && this.onText, onProgress: this.onProgress };
  }

  readonly onText = (delta: string): void => this.#markdown?.add(delta);

  readonly onProgress = ({ id }: Call, { progress, total, message }: Progress): void => {
    const call = this.#running.get(id);
    const done = total ? `${Math.round(100 * progress / total)}%` : "";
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
        if (this.#toolset && !sameOffer(this.#toolset, entry.toolset)) {
          screen.note(printable(toolChanges(this.#toolset, entry.toolset)), "yellow");
        }
        this.#toolset = entry.toolset;
        return;
      case "decision":
        // A write that is allowed by its name alone needs no word.
        if (entry.how !== "rule" || / when /.test(entry.by)) this.#decisions.set(entry.id, describeDecision(entry));
        return;
      case "tool_call":
        return void this.#running.set(entry.id, { ...entry });
      case "tool_result":
        return this.#showResult(entry);
      case "response":
        // A final failure is told once, as the run's outcome. A wrong guess at the tools is nobody's concern.
        if (entry.discarded === "stale_tools") this.#toolset = this.#resumedWith;
        if (entry.discarded === "stale_tools" || entry.discarded === "refusal") return;
        if (entry.failure && entry.failure.retryInMs === undefined) return;
        if (entry.message && !entry.discarded && entry.summary === undefined) this.#showReply(entry.message);
        break;
      case "warning":
        if (this.#warned.has(entry.text)) return;
        this.#warned.add(entry.text);
    }
    const remark = remarkOn(entry);
    if (remark) screen.note(entry.type === "nudge" ? oneLine(remark, 300) : printable(remark), "yellow");
  }

  /** All of a reply but the answer: a server tool's work, what it cites, and notes between calls that have not streamed. */
  #showReply(reply: Message): void {
    const screen = this.#screen;
    const isOnTheWay = callsOf(reply).length > 0 || isPaused(reply);
    for (const part of partsOf(reply.content)) {
      const work = isString(part) ? undefined : serverWork(part);
      if (isString(part) && isOnTheWay && !this.#markdown) screen.note(printable(part.trim()), "dim");
      else if (work) {
        screen.note(
          `${(part as ContentBlock).type === "server_tool_use" ? "⇢" : " "} ${oneLine(work, screen.width - 3)}`,
          "dim",
        );
      }
    }
    for (const source of sourcesOf(reply.content)) screen.note(printable(`Source: ${source}`), "dim");
  }

  #showResult({ id, name, status, ms, content }: EntryOf<"tool_result">): void {
    const screen = this.#screen;
    const [mark, style] = MARKS[status];
    const input = JSON.stringify(this.#running.get(id)?.input) ?? "";
    const end =
      [status !== "ok" && STATUS_WORDS[status], this.#running.has(id) && duration(ms)].filter(Boolean).join(", ") ||
      duration(ms);
    const call = oneLine(`${name} ${input}`, Math.max(name.length + 2, screen.width - end.length - 5));
    screen.note(`${screen.paint(style, mark)} ${call} ${screen.paint("dim", end)}`);
    if (this.#decisions.has(id)) screen.note(`  ${printable(this.#decisions.get(id)!)}`, "dim");
    if (status === "error" || status === "denied") {
      screen.note(`  ${oneLine(contentText(content), 2 * screen.width - 4)}`, "dim");
    }
    if (status === "unknown") screen.note("  It may or may not have taken effect, and was not sent again.", "yellow");
    this.#running.delete(id);
    this.#decisions.delete(id);
  }

  #waitingFor({ at, type }: Entry): string {
    const calls = [...this.#running.values()].map(({ name, progress = "" }) => `${name} ${progress}`.trim());
    const what = calls.join(", ") || (type === "request" ? "Waiting for Claude" : "Starting");
    return `${oneLine(what, this.#screen.width - 14)} ${duration(Date.now() - at)}`;
  }
}

export function costLine({ num_turns, duration_ms, usage, total_cost_usd }: Result, width: number): string {
  const parts = [
    `${plural(num_turns, "turn")} in ${duration(duration_ms)}`,
    ...spendingLine({ usage, costUsd: total_cost_usd }).split(" · "),
  ];
  return wrapped(parts, " · ", width);
}
