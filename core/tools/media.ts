// Bytes from a tool or a user as a block that the API accepts, or as a note that says why not. The bytes decide, not the label.
import { imageSize } from "image-size";
import { Buffer, isUtf8 } from "node:buffer";
import { basename } from "node:path";
import { type Block, isBlock, textBlock } from "../base/content.ts";
import { usageError } from "../base/outcome.ts";
import { grouped } from "../base/text.ts";
import type { ToolOutput } from "../loop/toolset.ts";
import { decodeText, readBytes } from "../system/files.ts";

const IMAGE_TYPES = { png: "image/png", jpg: "image/jpeg", gif: "image/gif", webp: "image/webp" } as const;
/** 10 MiB of base64. */
const MAX_IMAGE_BYTES = 7_864_320;
const MAX_IMAGE_PIXELS = 8000;
const MAX_PDF_BYTES = 20_000_000;
const MAX_PDF_PAGES = 100;

export interface Converted {
  block: Block;
  pixels?: number;
  /** Why the block is only a note. */
  problem?: string;
}

export const fromBase64 = (data: string, mimeType: string, label: string): Converted =>
  fromBytes(Buffer.from(data.replace(/^data:[^,]*,/, ""), "base64"), mimeType, label);

const IMAGE_START = /^(\x89PNG|\xff\xd8\xff|GIF8[79]a|RIFF[^]{4}WEBP)/;

export function isMediaBytes(bytes: Buffer): boolean {
  const start = bytes.toString("latin1", 0, 1024);
  return IMAGE_START.test(start) || start.trimStart().startsWith("%PDF-");
}

function fromBytes(bytes: Buffer, mimeType: string, label: string): Converted {
  const note = (why: string) => ({
    problem: why,
    block: textBlock(
      `[${label} (${mimeType || "unknown type"}, ${grouped(bytes.length)} bytes) is not shown: ${why}.]`,
    ),
  });

  if (IMAGE_START.test(bytes.toString("latin1", 0, 16))) {
    const { type, pixels } = measure(bytes);
    if (!type || !pixels) return note("the image is damaged");
    if (bytes.length > MAX_IMAGE_BYTES) return note(`an image can have at most ${grouped(MAX_IMAGE_BYTES)} bytes`);
    if (pixels > MAX_IMAGE_PIXELS) return note(`an image can be at most ${MAX_IMAGE_PIXELS} pixels on a side`);
    return {
      block: { type: "image", source: { type: "base64", media_type: type, data: bytes.toString("base64") } },
      pixels,
    };
  }

  if (isMediaBytes(bytes)) {
    if (bytes.length > MAX_PDF_BYTES) return note(`a PDF can have at most ${grouped(MAX_PDF_BYTES)} bytes`);
    const source = bytes.toString("latin1");
    if (/\/Encrypt\b/.test(source)) return note("the PDF is encrypted");
    if ((source.match(/\/Type\s*\/Page\b/g)?.length ?? 0) > MAX_PDF_PAGES) {
      return note(`it has over ${MAX_PDF_PAGES} pages`);
    }
    const data = bytes.toString("base64");
    return { block: { type: "document", source: { type: "base64", media_type: "application/pdf", data } } };
  }

  const labelledMedia = /^(audio|video|image(?!\/svg))|pdf$/.test(mimeType);
  if (!labelledMedia && isUtf8(bytes) && !bytes.includes(0)) return { block: textBlock(`[${label}]\n${bytes}`) };
  return note("Claude reads only text, PDF, PNG, JPEG, GIF and WebP");
}

function measure(bytes: Buffer): { type?: typeof IMAGE_TYPES[keyof typeof IMAGE_TYPES]; pixels?: number } {
  try {
    const { type, width, height } = imageSize(bytes);
    return { type: IMAGE_TYPES[type as keyof typeof IMAGE_TYPES], pixels: width && height && Math.max(width, height) };
  } catch {
    return {};
  }
}

/** A block that the caller made, with its bytes checked as any others are. */
function checked(block: Block): Converted {
  if (block.type === "text" || block.source.type !== "base64") return { block };
  const converted = fromBase64(block.source.data, block.source.media_type, `The ${block.type}`);
  return converted.block.type === block.type
    ? { ...converted, block: { ...block, ...converted.block } as Block }
    : converted;
}

const isBlank = (block: Block): boolean => block.type === "text" && !block.text.trim();

export function checkedOutput(blocks: Block[]): ToolOutput {
  const converted = blocks.filter((block) => !isBlank(block)).map(checked);
  const imagePixels = Math.max(0, ...converted.map(({ pixels = 0 }) => pixels)) || undefined;
  return { status: "ok", content: converted.map(({ block }) => block), imagePixels };
}

/** A tool's media can become a note, but an answer to a prompt without its attachment would be a wrong one. */
function orRefuse({ block, problem }: Converted, what: string): Block {
  if (problem) throw usageError(`${what} cannot be attached: ${problem}.`);
  return block;
}

export function checkedPrompt(blocks: unknown[]): Block[] {
  if (!blocks.every(isBlock)) throw usageError("A prompt is text, or a list of text, image and document blocks.");
  return blocks.filter((block) => !isBlank(block)).map((block) => orRefuse(checked(block), `The ${block.type}`));
}

/** An image, a PDF or a text file as a block of a prompt. `bytes` are given where `file` is only a name for them. */
export function attachment(file: string, bytes: Buffer = readBytes(file)): Block {
  if (isMediaBytes(bytes)) return orRefuse(fromBytes(bytes, "", file), file);
  if (bytes.length > MAX_PDF_BYTES) {
    throw usageError(`${file} cannot be attached: it has over ${grouped(MAX_PDF_BYTES)} bytes.`);
  }
  if (!isUtf8(bytes) || bytes.includes(0)) {
    throw usageError(
      `${file} cannot be attached: Claude reads only UTF-8 text, PDF, PNG, JPEG, GIF and WebP. Convert it.`,
    );
  }
  return textBlock(`<file name=${JSON.stringify(basename(file))}>\n${decodeText(bytes, file)}\n</file>`);
}
