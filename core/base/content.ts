// Content blocks, in Anthropic's own types.
import type {
  ContentBlockParam,
  DocumentBlockParam,
  ImageBlockParam,
  MessageParam,
  TextBlockParam,
} from "@anthropic-ai/sdk/resources/messages";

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
