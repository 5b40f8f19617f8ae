// Events as the text of the logs. All recorded text is indented, so none of it can pass for a heading.
import type { ContentBlock, MessageParam } from "@anthropic-ai/sdk/resources/messages";
import { Buffer } from "node:buffer";
import type { Entry, EntryOf } from "../agent/events.ts";
import { blocksOf } from "../agent/history.ts";
import { ENDINGS } from "../agent/outcome.ts";
import { clip, grouped, plural } from "../agent/text.ts";
import { type JsonObject, textOf } from "../agent/tools.ts";
import { usageOf } from "../agent/usage.ts";
import * as format from "./format.ts";

/** How every entry starts, which also tells our logs from another program's. */
export const ENTRY_START = /^=== \d{4}-\S+ \S+Z {2}/;

export type Log = "all" | "cycles" | "tools" | "errors";
export type Write = (log: Log, text: string) => void;

const { duration, indent, printable, timestamp } = format;
const pairs = (values: Record<string, string> = {}): string[] =>
  Object.entries(values).map(([name, value]) => `${name}: ${value}`);
const field = (name: string, text: string): string =>
  text.includes("\n") ? `${name}:\n${indent(text)}` : `${name}: ${text}`;

/** Turns a conversation's events, in order, into entries for the logs. */
export class LogText {
  readonly #id: string;
  readonly #write: Write;
  readonly #maxChars: number;
  readonly #inputs = new Map<string, JsonObject>();
  #request?: EntryOf<"request">;
  #cycle?: { number: number; startedAt: number; endedAt: number; sections: string[]; calls: string[] };
  #toolNames = "";
  #newMessages: string[] = [];

  constructor(id: string, write: Write, maxChars: number) {
    this.#id = id;
    this.#write = write;
    this.#maxChars = maxChars;
  }

  add(entry: Entry): void {
    const log = (title: string, ...lines: string[]) => this.#log("all", entry.at, title, this.#lines(lines));
    switch (entry.type) {
      case "session":
        return log("Conversation started");
      case "settings":
        return log(
          "Settings",
          ...Object.entries(entry.settings).flatMap(([name, value]) =>
            String(value ?? "") ? [field(name, String(value))] : []
          ),
        );
      case "tools": {
        const { tools, instructions } = entry.toolset;
        this.#toolNames = clip(tools.map(({ definition }) => definition.name).join(", "), 2000);
        const kinds = tools.map(({ definition, readOnly }) => `${readOnly ? "read " : "write"}  ${definition.name}`);
        return log(
          `${plural(tools.length, "tool")}${entry.search ? ", behind tool search" : ""}`,
          ...kinds,
          instructions ?? "",
        );
      }
      case "prompt":
        this.#noteMessage({ role: "user", content: entry.text });
        return log("Prompt", entry.text);
      case "request":
        if (this.#cycle?.number !== entry.cycle) this.endCycle();
        this.#cycle ??= { number: entry.cycle, startedAt: entry.at, endedAt: entry.at, sections: [], calls: [] };
        this.#request = entry;
        return;
      case "response":
        return this.#response(entry);
      case "tool_call":
        this.#inputs.set(entry.id, entry.input);
        if (entry.write) log("Write started", `${entry.name} (${entry.id})`);
        return;
      case "tool_result":
        return this.#result(entry);
      case "server":
        return log(`Server ${entry.stream}`, field(entry.server, entry.text.trimEnd()));
      case "end": {
        const { outcome: { kind, message = "" }, totals } = entry, title = `Run ended: ${kind}`;
        this.endCycle();
        if (ENDINGS[kind].exit && kind !== "waiting") this.#log("errors", entry.at, title, this.#lines([message]));
        return log(title, message, `${plural(totals.cycles, "cycle")} so far, ${format.dollars(totals.costUsd)}`);
      }
      default:
        if (entry.type === "nudge") this.#noteMessage({ role: "user", content: entry.text });
        return log(entry.type[0].toUpperCase() + entry.type.slice(1), format.remarkOn(entry) ?? "");
    }
  }

  endCycle(): void {
    if (!this.#cycle) return;
    const { number, startedAt, endedAt, sections, calls } = this.#cycle;
    const total = `Total cycle duration: ${duration(endedAt - startedAt)}`;
    this.#cycle = undefined;
    this.#log("all", endedAt, `Cycle ${number} ended`, total);
    this.#log(
      "cycles",
      startedAt,
      `Cycle ${number}`,
      [...sections, `Tool Executions\n${calls.join("\n") || "  none"}`, total].join("\n\n"),
    );
  }

  #response(entry: EntryOf<"response">): void {
    const { http, message, failure } = entry,
      { cycle, attempt, body } = this.#request!,
      remark = format.remarkOn(entry) ?? "";
    const command = `toolloop logs show ${this.#id} --cycle ${cycle}${
      attempt > 1 ? ` --attempt ${attempt}` : ""
    } --request`;
    const added = Buffer.byteLength(body.add), closing = body.add.lastIndexOf('],"model":');
    const status = `status: ${http.status ?? "none"}, after ${duration(http.ms)}`;
    const section = (heading: string, ...lines: string[]) => `${heading}\n${this.#lines(lines)}`;
    const text = [
      section(
        "HTTP Request",
        `POST ${http.url}`,
        ...pairs(http.requestHeaders),
        `body: ${plural(body.keep + added, "byte")}, of which the last ${grouped(added)} are new:`,
        indent(clip(body.add, 600)),
        `whole body: ${command}`,
      ),
      section(
        "API Request",
        `model and parameters: ${closing < 0 ? "as before" : `{${body.add.slice(closing + 2)}`}`,
        `tools: ${this.#toolNames || (cycle > 1 || attempt > 1 ? "as before" : "none")}`,
        field("new messages", this.#newMessages.join("\n") || "none"),
      ),
      section(
        "HTTP Response",
        status + (http.firstTokenMs === undefined ? "" : `, first token after ${duration(http.firstTokenMs)}`),
        ...pairs(http.headers),
        `body: ${message ? clip(JSON.stringify(message), 600) : failure?.body ?? "none"}`,
      ),
      section(
        "API Response",
        ...message?.content.map((block) => this.#block(block)) ?? [],
        message ? `stop reason: ${message.stop_reason}` : "",
        message ? `usage: ${format.spendingLine({ usage: usageOf(message.usage), costUsd: entry.costUsd })}` : "",
        remark,
      ),
    ].join("\n\n");
    const title = `Cycle ${cycle}${attempt > 1 ? `, attempt ${attempt}` : ""}`;
    this.#toolNames = "";
    this.#newMessages = [];
    if (message && !entry.discarded) this.#noteMessage({ role: "assistant", content: message.content });
    this.#cycle!.sections.push(text);
    this.#cycle!.endedAt = entry.at;
    this.#log("all", entry.at, title, text);
    if (failure && failure.kind !== "aborted") {
      this.#log(
        "errors",
        entry.at,
        title,
        this.#lines([remark, status, `request id: ${http.requestId ?? "none"}`, failure.body ?? ""]),
      );
    }
  }

  #block(block: ContentBlock): string {
    if (block.type === "text") return field("text", block.text);
    if (block.type === "thinking") return field("thinking", block.thinking || "(not shown)");
    if (block.type !== "tool_use") return `${block.type}: ${clip(JSON.stringify(block), 600)}`;
    this.#inputs.set(block.id, block.input as JsonObject);
    return `tool_use: ${block.name} ${JSON.stringify(block.input)}`;
  }

  #result({ at, id, name, status, ms, content, raw }: EntryOf<"tool_result">): void {
    const text = this.#lines([
      `${name} (${id}): ${format.STATUS_WORDS[status]}, ${duration(ms)}`,
      indent(`input: ${JSON.stringify(this.#inputs.get(id)) ?? "in an earlier run"}`),
      indent(field(status === "ok" ? "output" : "error", format.contentText(content))),
      raw ? indent(`from the server: ${clip(JSON.stringify(raw), this.#maxChars / 10)}`) : "",
    ]);
    this.#inputs.delete(id);
    this.#newMessages.push(`user: the result of ${name}`);
    if (this.#cycle) {
      this.#cycle.calls.push(text);
      this.#cycle.endedAt = at;
    }
    const failed = status === "error" || status === "unknown";
    for (const log of ["all", "tools", ...failed ? ["errors"] : []] as Log[]) {
      this.#log(log, at, "Tool execution", text);
    }
  }

  #noteMessage(message: MessageParam): void {
    const calls = blocksOf(message).flatMap((block) => block.type === "tool_use" ? [`[calls ${block.name}]`] : []);
    this.#newMessages.push(`${message.role}: ${format.oneLine([textOf(message.content), ...calls].join(" "), 300)}`);
  }

  #lines(lines: string[]): string {
    const rest = `\n[… the rest: toolloop logs show ${this.#id}${
      this.#request ? ` --cycle ${this.#request.cycle}` : ""
    }]`;
    const fit = (line: string) => line.length > this.#maxChars ? clip(line, this.#maxChars) + rest : line;
    const text = lines.filter(Boolean).map(fit).join("\n");
    return text && indent(printable(text));
  }

  #log(log: Log, at: number, title: string, text: string): void {
    this.#write(log, `=== ${timestamp(at)}  ${this.#id}  ${title}\n${text && `${text}\n`}\n`);
  }
}
