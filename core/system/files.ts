// Reading what people write.
import { type Node, type ParseError, parseTree, printParseErrorCode } from "jsonc-parser";
import { readFileSync } from "node:fs";
import { messageOf, usageError } from "../base/outcome.ts";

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

const USUAL_FIX = "Check the commas, quotes and brackets up to there.";
const JSON_FIXES: Record<string, string> = {
  "invalid symbol": 'Put straight double quotes, "like these", around names and text.',
  "invalid escape character": "Write each backslash twice.",
};

/** Parses JSON that may have comments and trailing commas. An error names `source` and the line. */
export function parseJsonc(text: string, source: string, firstLine = 1): Node {
  const errors: ParseError[] = [], tree = parseTree(text, errors, { allowTrailingComma: true });
  if (tree && !errors.length) return tree;
  if (!text.trim()) throw usageError(`${source}:${firstLine}: this is empty. It must hold a JSON object.`);
  const [{ error, offset }] = errors, problem = printParseErrorCode(error).replace(/\B[A-Z]/g, " $&").toLowerCase();
  const line = firstLine - 1 + lineAt(text, offset);
  throw usageError(`${source}:${line}: this is not valid JSON (${problem}). ${JSON_FIXES[problem] ?? USUAL_FIX}`);
}
