import { createHash } from "node:crypto";

/** In hexadecimal. Stored ids and file names are made from it, so it must never change. */
export const sha256 = (data: string | Uint8Array): string => createHash("sha256").update(data).digest("hex");

/** An id in the shape of a UUID, of the version that is free to be made from anything. */
export const idFrom = (text: string): string =>
  sha256(text).replace(/^(.{8})(.{4})(.{3})(.{3})(.{12}).*/, "$1-$2-8$3-8$4-$5");
