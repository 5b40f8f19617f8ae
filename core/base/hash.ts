import { createHash } from "node:crypto";

/** In hexadecimal. Stored ids and file names are made from it, so it must never change. */
export const sha256 = (data: string | Uint8Array): string => createHash("sha256").update(data).digest("hex");
