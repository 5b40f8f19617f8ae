// Content blocks, in Anthropic's own types.
import type {
  ContentBlockParam,
  DocumentBlockParam,
  ImageBlockParam,
  MessageParam,
  TextBlockParam,
} from "@anthropic-ai/sdk/resources/messages";
import { fieldsOf, isString } from "./json.ts";

/** What a prompt or a tool's result is made of. */
export type Block = TextBlockParam | ImageBlockParam | DocumentBlockParam;

export const textBlock = (text: string): TextBlockParam => ({ type: "text", text });

export const blocksOf = ({ content }: MessageParam): ContentBlockParam[] =>
  typeof content === "string" ? [textBlock(content)] : content;

/** The text of a message or a result, without its other blocks. */
export function textOf(content: string | readonly { type: string; text?: string }[], separator = "\n"): string {
  if (typeof content === "string") return content;
  return content.flatMap((block) => block.type === "text" ? [block.text] : []).join(separator);
}

/** A reply's text. Blocks side by side are one paragraph, cut at citations; a tool's work between them parts them. */
export function replyText(content: readonly { type: string; text?: string }[]): string {
  let text = "";
  for (const [at, block] of content.entries()) {
    if (block.type === "text" && block.text) text += breakBefore(text, content[at - 1]) + block.text;
  }
  return text;
}

/** What goes between the text so far and a text block that follows `previous`. */
export const breakBefore = (text: string, previous?: { type: string }): string =>
  text.trim() && previous?.type !== "text" && !text.endsWith("\n\n") ? (text.endsWith("\n") ? "\n" : "\n\n") : "";

export const isMedia = ({ type }: { type: string }): boolean => type === "image" || type === "document";

/** Whether a value has the shape of a block, and is not data that happens to have a `type`. */
export function isBlock(value: unknown): value is Block {
  const { type, text, source, citations: _, cache_control: __, ...others } = fieldsOf(value);
  return type === "text"
    ? isString(text) && !Object.keys(others).length
    : isMedia({ type: String(type) }) && isString(fieldsOf(source).type);
}
