// What every view says about an event, a call or a server tool's work.
import type { ContentBlock } from "@anthropic-ai/sdk/resources/messages";
import { fieldsOf, isString, sameJson } from "../base/json.ts";
import { clip, grouped, plural } from "../base/text.ts";
import type { CycleCall } from "../loop/cycles.ts";
import type { CallResult, Decision, Discard, Entry, EntryOf, Feature, Settings } from "../loop/events.ts";
import { describeChanges } from "../loop/history.ts";
import type { Toolset } from "../loop/toolset.ts";
import { describeRule } from "../rules/rule.ts";
import { contentText, duration, minuteOf } from "./format.ts";

export const STATUS_WORDS: Record<CallResult["status"], string> = {
  ok: "ok",
  error: "error",
  unknown: "OUTCOME UNKNOWN",
  denied: "denied",
  rejected: "rejected",
  not_run: "not run",
};

const DISCARDS: Record<Discard, string> = {
  stale_tools: "it was asked for with remembered tools, which the servers did not confirm",
  refusal: "Claude refused",
  schema: "the API could not meet the schema",
  cut_off_call: "it was cut off in a tool call or in its thinking, so the token limit is raised",
  context_full: "the context window is full",
  unknown_stop: "its stop reason is unknown",
  empty: "it holds nothing of use",
};

const FEATURES: Record<Feature, string> = {
  tool_search: "tool search, so all tools are sent in full",
  output_format: "the output format, so Claude is told the schema in words",
  cache_control: "caching, so each request is paid for in full",
  tool_choice: "tool_choice, so Claude is only asked not to call a tool in its summary",
};

/** One sentence for an event that is out of the ordinary, and nothing for the rest. */
export function remarkOn(entry: Entry): string | undefined {
  switch (entry.type) {
    case "warning":
      return entry.text;
    case "response": {
      const dropped = entry.droppedReads && `Its ${plural(entry.droppedReads.length, "early read")} went with it.`;
      return [remarkOnResponse(entry), dropped].filter(Boolean).join(" ") || undefined;
    }
    case "fallback":
      if ("model" in entry) return `The model is unavailable. Going on with ${entry.model}.`;
      if ("maxTokens" in entry) {
        return `The request was refused. Trying with at most ${grouped(entry.maxTokens)} tokens in a reply.`;
      }
      return `The request was refused. Trying without ${FEATURES[entry.without]}.`;
    case "history":
      return `The conversation starts from ${plural(entry.messages.length, "earlier message")}.`;
    case "trim":
      if (entry.what === "results") {
        return `Long results were cut to ${plural(entry.chars, "character")}, to fit the context window.`;
      }
      return entry.what === "media"
        ? "Older images and PDFs were dropped from the history."
        : "Earlier thinking was dropped from the history.";
    case "nudge":
      return `toolloop told Claude: ${entry.text}`;
  }
}

function remarkOnResponse({ discarded, summary, failure, renamed }: EntryOf<"response">): string | undefined {
  if (discarded) return `A reply was discarded: ${DISCARDS[discarded]}.`;
  if (summary !== undefined) return "The history was summarised, to stay within the context window.";
  if (renamed) return `Calls came with an empty or a used id, and got new ones: ${Object.keys(renamed).join(", ")}.`;
  if (failure?.retryInMs === undefined) return failure?.message;
  return `${failure.message} Trying again in ${duration(failure.retryInMs)}.`;
}

const HOW: Record<Decision["how"], string> = {
  rule: "",
  terminal: " at a terminal",
  flag: " on the command line",
  inbox: " in the inbox",
  hook: " in code",
  unrecorded: "",
};

/** Who, how and when. */
export function describeDecision({ verdict, how, by, at, reason }: EntryOf<"decision">): string {
  if (how === "rule") return `Allowed by the rule "${by}".`;
  const who = `by ${by}${HOW[how]}, ${minuteOf(at)} UTC`;
  if (verdict === "no") return `Rejected ${who}${reason ? `: ${reason}` : "."}`;
  return `Approved ${who}${verdict === "always" ? ", for the rest of this conversation" : ""}.`;
}

/** One sentence for an event that belongs to a call. */
export function remarkOnCall(entry: Entry): string | undefined {
  switch (entry.type) {
    case "mend":
      return `Its input was mended: ${entry.changes.join("; ")}.`;
    case "hold":
      return `It waited, because it ${entry.reason}.`;
    case "decision":
      return describeDecision(entry);
    case "read_ahead":
      return "It was sent while the reply was still arriving.";
    case "checked":
      return `${entry.by} found that it was ${entry.done ? "done" : "not done"}, ${minuteOf(entry.at)} UTC.`;
  }
}

/** What happened to a call before it was sent, in order. */
export function notesOn(call: CycleCall): string[] {
  const { mend, hold, decision, input } = call;
  const proposed = mend?.input ?? input;
  const changed = decision?.input && !sameJson(decision.input, proposed) &&
    `Changed ${describeChanges(proposed, decision.input)}.`;
  const waits = hold && !decision && !call.result && `It waits, because it ${hold.reason}.`;
  const remarks = [mend, waits ? undefined : hold, decision].map((entry) => entry && remarkOnCall(entry));
  return [...remarks, waits, changed].filter((note) => isString(note));
}

export function callStatus({ start, result, hold, decision }: CycleCall): string {
  if (result) {
    return result.whole === undefined
      ? STATUS_WORDS[result.status]
      : `${STATUS_WORDS[result.status]}, but cut into pages`;
  }
  if (start) return start.write ? `${STATUS_WORDS.unknown}: sent, with no result` : "sent, with no result";
  return hold && !decision ? "waiting" : "not run yet";
}

/** A server tool's call or its result, in a line or a few. */
export function serverWork(block: ContentBlock): string | undefined {
  if (block.type === "server_tool_use") return `${block.name} ${JSON.stringify(block.input)}`;
  if (!block.type.endsWith("_tool_result")) return undefined;
  const lineOf = (item: unknown): string => {
    const { error_code, title, url, stdout, stderr, tool_references, content } = fieldsOf(item);
    if (error_code) return `failed: ${error_code}`;
    if (url) return [title ?? fieldsOf(content).title, url].filter(Boolean).join(" ");
    if (Array.isArray(tool_references)) {
      return `found ${tool_references.map((found) => fieldsOf(found).tool_name).join(", ") || "nothing"}`;
    }
    return [stdout, stderr].filter(isString).join("").trim() || clip(JSON.stringify(item), 300);
  };
  return [fieldsOf(block).content ?? []].flat().map(lineOf).join("\n") || "found nothing";
}

/** What a reply's text cites, each once. */
export function sourcesOf(content: ContentBlock[]): string[] {
  const sources = content.flatMap((block) => block.type === "text" && block.citations || []).map((citation) => {
    const { title, document_title, url, source, start_page_number: page, cited_text } = fieldsOf(citation);
    return [title ?? document_title, url ?? source, page && `page ${page}`].filter(Boolean).join(", ") ||
      clip(String(cited_text), 100);
  });
  return [...new Set(sources)];
}

export function toolChanges(before: Toolset, after: Toolset): string {
  const [old, current] = [before, after].map(({ tools }) =>
    new Map(tools.map((tool) => [tool.definition.name, JSON.stringify(tool)]))
  );
  const groups = {
    added: [...current.keys()].filter((name) => !old.has(name)),
    removed: [...old.keys()].filter((name) => !current.has(name)),
    changed: [...current.keys()].filter((name) => old.has(name) && old.get(name) !== current.get(name)),
  };
  const parts = Object.entries(groups).filter(([, names]) => names.length).map(([how, names]) =>
    `${how} ${clip(names.join(", "), 300)}`
  );
  return `The tools have changed: ${parts.join("; ") || "only their order or their servers' instructions"}.`;
}

export function settingLines({ rules, ...settings }: Settings): [name: string, text: string][] {
  const given = Object.entries({ ...settings, rules: rules?.map(describeRule).join("\n") });
  return given.filter(([, value]) => String(value ?? "")).map((
    [name, value],
  ) => [name, isString(value) ? value : JSON.stringify(value)]);
}

/** A prompt's text, with a word for each attachment. */
export const promptText = ({ text, content }: EntryOf<"prompt">): string => content ? contentText(content) : text;

/** A reply's blocks, with each run of text blocks as the one paragraph that it is. */
export function partsOf(content: ContentBlock[]): (string | ContentBlock)[] {
  const parts: (string | ContentBlock)[] = [];
  for (const block of content) {
    if (block.type !== "text") parts.push(block);
    else parts.push(isString(parts.at(-1)) ? parts.pop() + block.text : block.text);
  }
  return parts.filter((part) => !isString(part) || part.trim());
}
