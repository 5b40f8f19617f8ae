// Small pieces of wording that every view shares.
import type { Block } from "../base/content.ts";
import { clip, grouped, plural } from "../base/text.ts";
import type { CallResult, Discard, Entry, Feature } from "../loop/events.ts";
import type { Toolset } from "../loop/toolset.ts";
import { inputTokens, type Spending } from "../loop/usage.ts";

// deno-lint-ignore no-control-regex
const CONTROLS = /[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]/g;

/** Text that cannot drive a terminal: control and direction characters become visible escapes, as in JSON. */
export function printable(text: string): string {
  return text.replaceAll("\r\n", "\n").replace(CONTROLS, (c) => `\\u${c.charCodeAt(0).toString(16).padStart(4, "0")}`);
}

export const oneLine = (text: string, length: number): string =>
  clip(printable(clip(text, 4 * length)).replace(/\s+/g, " ").trim(), length);

export const indent = (text: string, by = "  "): string => by + text.replaceAll("\n", `\n${by}`);

export function duration(ms: number): string {
  if (ms < 1000) return `${Math.round(ms)} ms`;
  if (ms < 90_000) return `${(ms / 1000).toFixed(1)} s`;
  return ms < 5_400_000 ? `${Math.round(ms / 60_000)} min` : `${(ms / 3_600_000).toFixed(1)} h`;
}

export const dollars = (usd: number | null): string =>
  usd === null ? "cost unknown" : `$${usd.toFixed(usd < 1 ? 4 : 2)}`;

/** In UTC. */
export const timestamp = (at: number): string => new Date(at).toISOString().replace("T", " ");
export const minuteOf = (at: number): string => timestamp(at).slice(0, 16);

export function spendingLine({ usage, costUsd }: Spending): string {
  const read = grouped(usage.cache_read_input_tokens), written = grouped(usage.cache_creation_input_tokens);
  const input = `${grouped(inputTokens(usage))} tokens in (${read} cache read, ${written} written)`;
  return `${input}, ${grouped(usage.output_tokens)} out · ${dollars(costUsd)}`;
}

export const contentText = (content: Block[]): string =>
  content.map((block) => block.type === "text" ? block.text : `[${block.type}]`).join("\n");

/** Rows of cells as aligned columns. */
export function table(rows: string[][], gap = "  "): string[] {
  const widths = rows.reduce(
    (most, row) => row.map((cell, at) => Math.max(cell.length, most[at] ?? 0)),
    [] as number[],
  );
  return rows.map((row) => row.map((cell, at) => cell.padEnd(widths[at] ?? 0)).join(gap).trimEnd());
}

export const STATUS_WORDS: Record<CallResult["status"], string> = {
  ok: "ok",
  error: "error",
  unknown: "OUTCOME UNKNOWN",
  rejected: "rejected",
  not_run: "not run",
};

const DISCARDS: Record<Discard, string> = {
  stale_tools: "it was asked for with remembered tools, which the servers did not confirm",
  refusal: "Claude refused",
  schema: "the API could not meet the schema",
  cut_off_call: "a tool call was cut off, so the token limit is raised",
  context_full: "the context window is full",
  unknown_stop: "its stop reason is unknown",
  empty: "it holds no summary",
};

const FEATURES: Record<Feature, string> = {
  tool_search: "tool search, so all tools are sent in full",
  output_format: "the output format, so Claude is told the schema in words",
  cache_control: "automatic caching, so only the tools and system prompt are cached",
};

/** One sentence for an event that is out of the ordinary, and nothing for the rest. */
export function remarkOn(entry: Entry): string | undefined {
  switch (entry.type) {
    case "warning":
      return entry.text;
    case "response":
      if (entry.discarded) return `A reply was discarded: ${DISCARDS[entry.discarded]}.`;
      if (entry.summary !== undefined) return "The history was summarised, to stay within the context window.";
      if (entry.failure?.retryInMs === undefined) return entry.failure?.message;
      return `${entry.failure.message} Trying again in ${duration(entry.failure.retryInMs)}.`;
    case "fallback":
      return `The request was refused. Trying without ${FEATURES[entry.without]}.`;
    case "trim":
      if (entry.what === "results") {
        return `Long results were cut to ${plural(entry.chars, "character")}, to fit the context window.`;
      }
      return entry.what === "media"
        ? "Older images and PDFs were dropped from the history."
        : "Earlier thinking was dropped from the history.";
    case "nudge":
      return `toolloop told Claude: ${entry.text}`;
    case "decision":
      if (entry.verdict === "no") return `Rejected ${entry.name}${entry.reason ? `: ${entry.reason}` : "."}`;
      return `Approved ${entry.name}${entry.verdict === "always" ? ", for the rest of this conversation" : ""}.`;
  }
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
