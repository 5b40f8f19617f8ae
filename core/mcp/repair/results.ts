// Any result from a server as content that the API accepts. Blocks are judged one by one.
import { isDeepStrictEqual } from "node:util";
import { type Block, textBlock, textOf } from "../../base/content.ts";
import { isObject, type JsonObject } from "../../base/json.ts";
import { clip } from "../../base/text.ts";
import type { ToolOutput } from "../../loop/toolset.ts";
import { type Converted, fromBase64 } from "../../tools/media.ts";

/** An SDK's own words for a call that it lost or that had already run, which bridges pass on as the tool's error. */
const RELAYED_LOSS =
  /^(Error: )?(MCP error -32(000|001|603):|(MCP error -32602: )?Output validation error|Connection closed\.?$|Request timed out\.?$)/;

const asText = (text: string): Converted => ({ block: textBlock(text) });
const stringOf = (value: unknown): string => typeof value === "string" ? value : JSON.stringify(value) ?? "";

function convertBlock(given: unknown): Converted {
  if (!isObject(given)) return asText(stringOf(given ?? ""));
  const { type, text, data, mimeType = "", uri, resource } = given;
  if (type === "text" || type === undefined && typeof text === "string") return asText(stringOf(text ?? ""));
  if ((type === "image" || type === "audio") && typeof data === "string") {
    return fromBase64(data, String(mimeType), type);
  }
  if (type === "resource_link") {
    const about = [given.title ?? given.name, mimeType, given.description].filter(Boolean).join(", ");
    return asText(`[Link to ${uri}${about && `: ${about}`}]`);
  }
  if (type === "resource" && isObject(resource)) {
    const label = `Resource ${resource.uri ?? ""}`.trim();
    if (typeof resource.blob === "string") return fromBase64(resource.blob, String(resource.mimeType ?? ""), label);
    return asText(`[${label}]\n${stringOf(resource.text ?? "")}`);
  }
  return asText(`[A block that Claude cannot read: ${clip(JSON.stringify(given), 500)}]`);
}

/** Most servers repeat their structured content as text. Some put only a headline there. */
function saysMore(structured: unknown, blocks: unknown[]): boolean {
  const said = blocks.flatMap((block) => isObject(block) ? [block.text, block.data] : []).filter(Boolean).join("\n");
  let looksLeft = 50;
  const isMissing = (value: unknown): boolean => {
    if (typeof value === "object" && value) return Object.values(value).some(isMissing);
    if (typeof value !== "string" && typeof value !== "number" || looksLeft-- <= 0) return false;
    return !said.includes(String(value)) && !said.includes(JSON.stringify(value));
  };
  return !said.trim() || isMissing(structured);
}

export function convertResult(raw: unknown): ToolOutput {
  const { content, structuredContent, isError, resultType: _, _meta, ...others } = isObject(raw)
    ? raw
    : { content: raw } as JsonObject;
  const given = [content ?? []].flat();
  const converted = given.map(convertBlock);
  // With no content at all, the answer is in whatever else there is: 2024-10-07 called it toolResult.
  const structured = structuredContent ?? (content === undefined && Object.keys(others).length ? others : undefined);
  if (structured !== undefined && saysMore(structured, given)) converted.push(asText(JSON.stringify(structured)));

  const status = isError === true || isError === "true" ? "error" : "ok";
  const blocks = converted.map(({ block }): Block =>
    status === "error" && block.type !== "text" ? textBlock(`[The error came with an attached ${block.type}.]`) : block
  ).filter((block) => block.type !== "text" || block.text.trim());
  if (status === "error" && !textOf(blocks)) blocks.push(textBlock("The tool failed, and gave no reason."));

  const unchanged = blocks.length === 1 && blocks[0].type === "text" && isDeepStrictEqual(raw, { content: blocks });
  const imagePixels = converted.reduce((most, { pixels = 0 }) => Math.max(most, pixels), 0) || undefined;
  const relaysLoss = status === "error" && RELAYED_LOSS.test(textOf(blocks));
  return { status: relaysLoss ? "unknown" : status, content: blocks, raw: unchanged ? undefined : raw, imagePixels };
}
