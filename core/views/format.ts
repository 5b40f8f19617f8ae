// Text, numbers and times, as every view shows them.
import stringWidth from "fast-string-width";
import type { Block } from "../base/content.ts";
import { isString, type JsonObject } from "../base/json.ts";
import { clip, grouped } from "../base/text.ts";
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
  const read = grouped(usage.cache_read_input_tokens);
  const written = grouped(usage.cache_creation_input_tokens);
  const input = `${grouped(inputTokens(usage))} tokens in (${read} cache read, ${written} written)`;
  return `${input}, ${grouped(usage.output_tokens)} out · ${dollars(costUsd)}`;
}

export const contentText = (content: Block[]): string =>
  content.map((block) => block.type === "text" ? block.text : `[${block.type}]`).join("\n");

/** Rows of cells as aligned columns. */
export function table(rows: string[][], gap = "  "): string[] {
  const widths = rows.reduce(
    (most, row) => row.map((cell, at) => Math.max(stringWidth(cell), most[at] ?? 0)),
    [] as number[],
  );
  return rows.map((row) =>
    row.map((cell, at) => cell + " ".repeat(widths[at] - stringWidth(cell))).join(gap).trimEnd()
  );
}

/** Joins the parts, and starts a new line before one that would not fit whole. */
export function wrapped(parts: string[], separator: string, width: number): string {
  const lines = [parts[0] ?? ""];
  for (const part of parts.slice(1)) {
    if (stringWidth(lines.at(-1)! + separator + part) > width) lines.push(part);
    else lines[lines.length - 1] += separator + part;
  }
  return lines.join("\n");
}

/** As JSON, but with long text as real lines, because this is what a person approves. */
export function inputLines(input: JsonObject): string {
  return Object.entries(input).map(([key, value]) => {
    if (isString(value) && value.includes("\n")) return `${JSON.stringify(key)}:\n${indent(value, "  │ ")}`;
    return `${JSON.stringify(key)}: ${JSON.stringify(value, null, 2)}`;
  }).join("\n");
}

export const percent = (share: number): string => `${Math.round(100 * share)}%`;
