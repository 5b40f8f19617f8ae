// Bytes from a server as a block that the API accepts, or as a note that says why not. The bytes decide, not the label.
import { imageSize } from "image-size";
import { Buffer, isUtf8 } from "node:buffer";
import { type Block, textBlock } from "../base/content.ts";
import { grouped } from "../base/text.ts";

const IMAGE_TYPES = { png: "image/png", jpg: "image/jpeg", gif: "image/gif", webp: "image/webp" } as const;
/** 10 MiB of base64. */
const MAX_IMAGE_BYTES = 7_864_320;
const MAX_IMAGE_PIXELS = 8000;
const MAX_PDF_BYTES = 20_000_000;
const MAX_PDF_PAGES = 100;

export interface Converted {
  block: Block;
  pixels?: number;
}

export function fromBase64(data: string, mimeType: string, label: string): Converted {
  const bytes = Buffer.from(data.replace(/^data:[^,]*,/, ""), "base64");
  const note = (why: string) => ({
    block: textBlock(
      `[${label} (${mimeType || "unknown type"}, ${grouped(bytes.length)} bytes) is not shown: ${why}.]`,
    ),
  });
  const start = bytes.toString("latin1", 0, 1024);

  if (/^(\x89PNG|\xff\xd8\xff|GIF8|RIFF[^]{4}WEBP)/.test(start)) {
    const { type, pixels } = measure(bytes);
    if (!type || !pixels) return note("the image is damaged");
    if (bytes.length > MAX_IMAGE_BYTES) return note(`an image can have at most ${grouped(MAX_IMAGE_BYTES)} bytes`);
    if (pixels > MAX_IMAGE_PIXELS) return note(`an image can be at most ${MAX_IMAGE_PIXELS} pixels on a side`);
    return {
      block: { type: "image", source: { type: "base64", media_type: type, data: bytes.toString("base64") } },
      pixels,
    };
  }

  if (start.trimStart().startsWith("%PDF-")) {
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
