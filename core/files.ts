// Reading what people write.
import { type Node, type ParseError, parseTree, printParseErrorCode } from "jsonc-parser";
import { readFileSync } from "node:fs";
import { messageOf, usageError } from "./agent/outcome.ts";

export const codeOf = (error: unknown): string | undefined => (error as NodeJS.ErrnoException | undefined)?.code;

const CAUSES: Record<string, string> = {
  ENOENT: "there is no such file or folder. Check the path",
  EISDIR: "it is a folder. Name a file",
  ENOTDIR: "part of the path is a file. Check the path",
  EEXIST: "a file is in the way. Choose another path",
  EACCES: "permission was denied. Check its owner and mode",
  EROFS: "the file system is read-only. Choose another path",
  ENOSPC: "the disk is full. Free some space",
  ERR_ENCODING_INVALID_ENCODED_DATA: "it is not UTF-8 text. Save it as UTF-8",
};

/** Why a file operation failed, and what to do. */
export const causeOf = (error: unknown): string => `${CAUSES[codeOf(error) ?? ""] ?? messageOf(error)}.`;

export function readText(file: string): string {
  try {
    return new TextDecoder("utf-8", { fatal: true }).decode(readFileSync(file));
  } catch (error) {
    const cause = error instanceof TypeError ? { code: "ERR_ENCODING_INVALID_ENCODED_DATA" } : error;
    throw usageError(`Cannot read ${file}: ${causeOf(cause)}`);
  }
}

export const lineAt = (text: string, offset: number): number => text.slice(0, offset).split("\n").length;

/** Parses JSON that may have comments and trailing commas. An error names `source` and the line. */
export function parseJsonc(text: string, source: string, firstLine = 1): Node {
  const errors: ParseError[] = [], tree = parseTree(text, errors, { allowTrailingComma: true });
  if (tree && !errors.length) return tree;
  const [{ error, offset }] = errors, problem = printParseErrorCode(error).replace(/\B[A-Z]/g, " $&").toLowerCase();
  throw usageError(`${source}:${firstLine - 1 + lineAt(text, offset)}: this is not valid JSON (${problem}).`);
}
