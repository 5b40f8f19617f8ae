// Long results: Claude gets the start, and can ask for the rest in pages.
import { type Block, textBlock, textOf } from "../base/content.ts";
import { grouped, head } from "../base/text.ts";
import type { CallResult } from "./events.ts";
import type { Call } from "./ports.ts";
import type { OfferedTool } from "./toolset.ts";

export const PAGER: OfferedTool["definition"] = {
  name: "read_more",
  description: "Reads the next page of a tool result that was cut.",
  input_schema: {
    type: "object",
    properties: { tool_use_id: { type: "string" }, offset: { type: "integer", minimum: 0 } },
    required: ["tool_use_id", "offset"],
  },
};

function page(id: string, whole: string, offset: number, maxChars: number): Block[] {
  const text = head(whole.slice(offset), maxChars).toWellFormed();
  const end = offset + text.length;
  const rest = `[Cut after character ${grouped(end)} of ${grouped(whole.length)}. The whole result is saved: ` +
    `for the next page, call ${PAGER.name} with ${JSON.stringify({ tool_use_id: id, offset: end })}.]`;
  return [text, end < whole.length ? rest : "[End of the result.]"].filter((part) => part.trim()).map(textBlock);
}

/** Limits a result's text to `maxChars`. Its images and documents stay. */
export function cap(id: string, content: Block[], maxChars: number): Pick<CallResult, "content" | "whole"> {
  const whole = textOf(content);
  if (whole.length <= maxChars) return { content };
  return { content: [...content.filter((block) => block.type !== "text"), ...page(id, whole, 0, maxChars)], whole };
}

export function readPage({ id, name, input }: Call, wholes: Map<string, string>, maxChars: number): CallResult {
  const source = String(input.tool_use_id);
  const offset = Number(input.offset);
  const whole = wholes.get(source);
  if (whole !== undefined && Number.isInteger(offset) && offset >= 0 && offset < whole.length) {
    return { id, name, ms: 0, status: "ok", content: page(source, whole, offset, maxChars) };
  }
  const problem = whole === undefined
    ? "No result with that tool_use_id was cut."
    : `offset must be a whole number below ${whole.length}.`;
  return { id, name, ms: 0, status: "error", content: [textBlock(problem)] };
}
