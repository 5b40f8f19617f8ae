// Events as the text of the logs. All recorded text is indented, so none of it can pass for a heading.
import type { ContentBlock, MessageParam } from "@anthropic-ai/sdk/resources/messages";
import { Buffer } from "node:buffer";
import { blocksOf, textOf } from "../../base/content.ts";
import type { JsonObject } from "../../base/json.ts";
import { ENDINGS } from "../../base/outcome.ts";
import { clip, grouped, head, plural } from "../../base/text.ts";
import type { Entry, EntryOf, Exchange } from "../../loop/events.ts";
import { usageOf } from "../../loop/usage.ts";
import { contentText, dollars, duration, indent, oneLine, printable, spendingLine, timestamp } from "../format.ts";
import { promptText, remarkOn, remarkOnCall, serverWork, settingLines, sourcesOf, STATUS_WORDS } from "../remarks.ts";

/** How every entry starts, which also tells our logs from another program's. */
export const ENTRY_START = /^=== \d{4}-\S+ \S+Z {2}/;
/** A body's content is told in words under the next heading, so its start is enough. */
const BODY_CHARS = 300;

export type Log = "all" | "cycles" | "tools" | "errors";

const noTexts = (): Record<Log, string> => ({ all: "", cycles: "", tools: "", errors: "" });
const field = (name: string, text: string): string =>
  text.includes("\n") ? `${name}:\n${indent(text)}` : `${name}: ${text}`;

/** Three dots, because one "…" would make the runtime keep the whole log in two bytes a character. */
const startOf = (body: string): string => body.length > BODY_CHARS ? `${head(body, BODY_CHARS)}...` : body;

function newHeaders(headers: Record<string, string> = {}, before: Record<string, string> = {}): string[] {
  const names = Object.keys(headers);
  const changed = names.filter((name) => headers[name] !== before[name]);
  const lines = changed.map((name) => `${name}: ${headers[name]}`);
  return changed.length < names.length ? [...lines, `${lines.length ? "other " : ""}headers: as before`] : lines;
}

/** Turns a conversation's events, in order, into entries for the logs. */
export class LogText {
  readonly #id: string;
  readonly #maxChars: number;
  readonly #inputs = new Map<string, JsonObject>();
  #texts = noTexts();
  #request?: EntryOf<"request">;
  #http?: Exchange;
  #cycle?: { number: number; startedAt: number; endedAt: number; sections: string[]; calls: string[] };
  #toolNames = "";
  #newMessages: string[] = [];

  constructor(id: string, maxChars: number) {
    this.#id = id;
    this.#maxChars = maxChars;
  }

  /** What each log has gained since this was last called. */
  take(): Record<Log, string> {
    const texts = this.#texts;
    this.#texts = noTexts();
    return texts;
  }

  add(entry: Entry): void {
    const log = (title: string, lines: string[] = []) => this.#log(["all"], entry.at, title, this.#lines(lines));
    switch (entry.type) {
      case "session":
        return log("Conversation started");
      case "settings": {
        return log("Settings", settingLines(entry.settings).map(([name, text]) => field(name, text)));
      }
      case "tools": {
        const { tools, instructions = "" } = entry.toolset;
        const kinds = tools.map(({ definition, readOnly }) => `${readOnly ? "read " : "write"}  ${definition.name}`);
        const title = `${plural(tools.length, "tool")}${entry.search ? ", behind tool search" : ""}`;
        this.#toolNames = clip(tools.map(({ definition }) => definition.name).join(", "), 2000);
        return log(title, [...kinds, instructions]);
      }
      case "prompt":
        this.#noteMessage({ role: "user", content: entry.text });
        return log("Prompt", [promptText(entry)]);
      case "request":
        if (this.#cycle?.number !== entry.cycle) this.endCycle();
        this.#cycle ??= { number: entry.cycle, startedAt: entry.at, endedAt: entry.at, sections: [], calls: [] };
        this.#request = entry;
        return;
      case "response":
        return this.#response(entry);
      case "tool_call":
        this.#inputs.set(entry.id, entry.input);
        if (entry.write) log("Write started", [`${entry.name} (${entry.id})`]);
        return;
      case "tool_result":
        return this.#result(entry);
      case "server":
        return log(`Server ${entry.stream}`, [field(entry.server, entry.text.trimEnd())]);
      case "end": {
        const { outcome: { kind, message = "" }, totals } = entry;
        const title = `Run ended: ${kind}`;
        this.endCycle();
        if (ENDINGS[kind].exit && kind !== "waiting") this.#log(["errors"], entry.at, title, this.#lines([message]));
        return log(title, [message, `${plural(totals.cycles, "cycle")} so far, ${dollars(totals.costUsd)}`]);
      }
      default:
        if (entry.type === "nudge") this.#noteMessage({ role: "user", content: entry.text });
        return log(entry.type[0].toUpperCase() + entry.type.slice(1).replace("_", " "), [
          "name" in entry ? `${entry.name} (${entry.id})` : "",
          remarkOn(entry) ?? remarkOnCall(entry) ?? "",
        ]);
    }
  }

  endCycle(): void {
    if (!this.#cycle) return;
    const { number, startedAt, endedAt, sections, calls } = this.#cycle;
    const executions = `Tool Executions\n${calls.join("\n") || "  none"}`;
    const total = `Total cycle duration: ${duration(endedAt - startedAt)}`;
    this.#cycle = undefined;
    this.#log(["all"], endedAt, `Cycle ${number} ended`, total);
    this.#log(["cycles"], startedAt, `Cycle ${number}`, [...sections, executions, total].join("\n\n"));
  }

  #response(entry: EntryOf<"response">): void {
    const { at, http, message, failure } = entry;
    const { cycle, attempt } = this.#request!;
    const title = `Cycle ${cycle}${attempt > 1 ? `, attempt ${attempt}` : ""}`;
    const status = `status: ${http.status ?? "none"}, after ${duration(http.ms)}`;
    const remark = remarkOn(entry) ?? "";
    const text = `${this.#requestSections(http)}\n\n${this.#responseSections(entry, status, remark)}`;
    this.#http = http;
    this.#toolNames = "";
    this.#newMessages = [];
    if (message && !entry.discarded) this.#noteMessage({ role: "assistant", content: message.content });
    this.#cycle!.sections.push(text);
    this.#cycle!.endedAt = at;
    this.#log(["all"], at, title, text);
    if (!failure || failure.kind === "aborted") return;
    const details = [remark, status, `request id: ${http.requestId ?? "none"}`, failure.body ?? ""];
    this.#log(["errors"], at, title, this.#lines(details));
  }

  #requestSections({ url, requestHeaders }: Exchange): string {
    const { cycle, attempt, body } = this.#request!;
    const added = Buffer.byteLength(body.add);
    const closing = body.add.lastIndexOf('],"model":');
    const which = `--cycle ${cycle}${attempt > 1 ? ` --attempt ${attempt}` : ""}`;
    const http = this.#lines([
      `POST ${url}`,
      ...newHeaders(requestHeaders, this.#http?.requestHeaders),
      `body: ${plural(body.keep + added, "byte")}, of which the last ${grouped(added)} are new:`,
      indent(startOf(body.add)),
      `whole body: toolloop logs show ${this.#id} ${which} --request`,
    ]);
    const api = this.#lines([
      `model and parameters: ${closing < 0 ? "as before" : `{${body.add.slice(closing + 2)}`}`,
      `tools: ${this.#toolNames || (cycle > 1 || attempt > 1 ? "as before" : "none")}`,
      field("new messages", this.#newMessages.join("\n") || "none"),
    ]);
    return `HTTP Request\n${http}\n\nAPI Request\n${api}`;
  }

  #responseSections({ http, message, failure, costUsd }: EntryOf<"response">, status: string, remark: string): string {
    const wire = this.#lines([
      http.firstTokenMs === undefined ? status : `${status}, first token after ${duration(http.firstTokenMs)}`,
      ...newHeaders(http.headers, this.#http?.headers),
      `body: ${message ? startOf(JSON.stringify(message)) : failure?.body ?? "none"}`,
    ]);
    const reply = !message ? [] : [
      ...message.content.map((block) => this.#block(block)),
      ...sourcesOf(message.content).map((source) => `cites: ${source}`),
      `stop reason: ${message.stop_reason}`,
      `usage: ${spendingLine({ usage: usageOf(message.usage), costUsd })}`,
    ];
    return `HTTP Response\n${wire}\n\nAPI Response\n${this.#lines([...reply, remark])}`;
  }

  #block(block: ContentBlock): string {
    if (block.type === "text") return field("text", block.text);
    if (block.type === "thinking") return field("thinking", block.thinking || "(not shown)");
    if (block.type !== "tool_use") return field(block.type, serverWork(block) ?? clip(JSON.stringify(block), 600));
    this.#inputs.set(block.id, block.input as JsonObject);
    return `tool_use: ${block.name} ${JSON.stringify(block.input)}`;
  }

  #result({ at, id, name, status, ms, content, raw }: EntryOf<"tool_result">): void {
    const text = this.#lines([
      `${name} (${id}): ${STATUS_WORDS[status]}, ${duration(ms)}`,
      indent(`input: ${JSON.stringify(this.#inputs.get(id)) ?? "in an earlier run"}`),
      indent(field(status === "ok" ? "output" : "error", contentText(content))),
      raw ? indent(`from the server: ${clip(JSON.stringify(raw), this.#maxChars / 10)}`) : "",
    ]);
    this.#inputs.delete(id);
    this.#newMessages.push(`user: the result of ${name}`);
    if (this.#cycle) {
      this.#cycle.calls.push(text);
      this.#cycle.endedAt = at;
    }
    const failed = status === "error" || status === "unknown";
    this.#log(failed ? ["all", "tools", "errors"] : ["all", "tools"], at, "Tool execution", text);
  }

  #noteMessage(message: MessageParam): void {
    const calls = blocksOf(message).flatMap((block) => block.type === "tool_use" ? [`[calls ${block.name}]`] : []);
    this.#newMessages.push(`${message.role}: ${oneLine([textOf(message.content), ...calls].join(" "), 300)}`);
  }

  #lines(lines: string[]): string {
    const text = lines.filter(Boolean).map((line) => this.#fit(line)).join("\n");
    return text && indent(printable(text));
  }

  #fit(line: string): string {
    if (line.length <= this.#maxChars) return line;
    const which = this.#request ? ` --cycle ${this.#request.cycle}` : "";
    return `${clip(line, this.#maxChars)}\n[… the rest: toolloop logs show ${this.#id}${which}]`;
  }

  #log(logs: Log[], at: number, title: string, text: string): void {
    const entry = `=== ${timestamp(at)}  ${this.#id}  ${title}\n${text && `${text}\n`}\n`;
    for (const log of logs) this.#texts[log] += entry;
  }
}
