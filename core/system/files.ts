// Reading what people write.
import { getNodeValue, type Node, type ParseError, parseTree, printParseErrorCode } from "jsonc-parser";
import { Buffer } from "node:buffer";
import { mkdirSync, readdirSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { homedir } from "node:os";
import { dirname, join } from "node:path";
import { isObject, type JsonObject } from "../base/json.ts";
import { messageOf, ToolloopError, usageError } from "../base/outcome.ts";

export const codeOf = (error: unknown): string | undefined => (error as NodeJS.ErrnoException | undefined)?.code;

const CAUSES: Record<string, string> = {
  ENOENT: "there is no such file or folder. Check the path",
  EISDIR: "it is a folder. Name a file",
  ENOTDIR: "part of the path is a file. Check the path",
  EEXIST: "a file is in the way. Choose another path",
  EACCES: "permission was denied. Check its owner and mode",
  EROFS: "the file system is read-only. Choose another path",
  ENOSPC: "the disk is full. Free some space",
};

/** Why a file operation failed, and what to do. */
export const causeOf = (error: unknown): string => `${CAUSES[codeOf(error) ?? ""] ?? messageOf(error)}.`;

/** Refuses bytes that are not UTF-8, and names what they are when that can be told. */
export function decodeText(bytes: Uint8Array, source: string): string {
  try {
    return new TextDecoder("utf-8", { fatal: true }).decode(bytes);
  } catch {
    const isWorkbook = /^(504b0304|d0cf11e0)/.test(Buffer.from(bytes.subarray(0, 4)).toString("hex"));
    const cause = isWorkbook
      ? 'it is a workbook or another packed file, such as .xlsx, and not text. Save it as "CSV UTF-8" or as plain text'
      : "it is not UTF-8 text. Save it as UTF-8";
    throw usageError(`Cannot read ${source}: ${cause}.`);
  }
}

export function readBytes(file: string): Buffer {
  try {
    return readFileSync(file);
  } catch (error) {
    throw usageError(`Cannot read ${file}: ${causeOf(error)}`);
  }
}

export const readText = (file: string): string => decodeText(readBytes(file), file);

/** Writes a file that the user named, with the folders that it needs. */
export function writeText(file: string, text: string): void {
  try {
    mkdirSync(dirname(file), { recursive: true });
    writeFileSync(file, text, { mode: 0o600 });
  } catch (error) {
    throw new ToolloopError("failed", `Cannot write ${file}: ${causeOf(error)}`);
  }
}

export function namesIn(folder: string): string[] {
  try {
    return readdirSync(folder);
  } catch (error) {
    if (codeOf(error) === "ENOENT") return [];
    throw error;
  }
}

/** The files that these paths name. A folder stands for the files under it whose names match. */
export function filesUnder(paths: string[], wanted: RegExp): string[] {
  return paths.flatMap((path) => {
    if (!statSync(path, { throwIfNoEntry: false })?.isDirectory()) return [path];
    const names = readdirSync(path, { recursive: true, encoding: "utf8" }).filter((name) => wanted.test(name));
    if (!names.length) throw usageError(`The folder ${path} has nothing to run in it. Check the path.`);
    return names.sort().map((name) => join(path, name));
  });
}

export const withHome = (path: string): string => path.replace(/^~(?=$|[/\\])/, () => homedir());

export const lineAt = (text: string, offset: number): number => text.slice(0, offset).split("\n").length;

const USUAL_FIX = "Check the commas, quotes and brackets up to there.";
const JSON_FIXES: Record<string, string> = {
  "invalid symbol": 'Put straight double quotes, "like these", around names and text.',
  "invalid escape character": "Write each backslash twice.",
};

/** Parses JSON that may have comments and trailing commas. An error names `source` and the line. */
export function parseJsonc(text: string, source: string, firstLine = 1): Node {
  const errors: ParseError[] = [];
  const tree = parseTree(text, errors, { allowTrailingComma: true });
  if (tree && !errors.length) return tree;
  if (!text.trim()) throw usageError(`${source}:${firstLine}: this is empty. It must hold a JSON object.`);
  const [{ error, offset }] = errors;
  const problem = printParseErrorCode(error).replace(/\B[A-Z]/g, " $&").toLowerCase();
  const line = firstLine - 1 + lineAt(text, offset);
  throw usageError(`${source}:${line}: this is not valid JSON (${problem}). ${JSON_FIXES[problem] ?? USUAL_FIX}`);
}

/** An object that is given as JSON, or as the name of a file that holds it. */
export function readObject(given: string, source: string): JsonObject {
  const isInline = /^\s*[{["]/.test(given);
  const tree = isInline ? parseJsonc(given, source) : parseJsonc(readText(given), given);
  const value = JSON.parse(JSON.stringify(getNodeValue(tree))); // the parser's own objects have no prototype
  if (!isObject(value)) throw usageError(`${source} must be a JSON object, such as {"name": "value"}.`);
  return value;
}
