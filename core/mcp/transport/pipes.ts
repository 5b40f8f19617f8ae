// What a server writes on its pipes, as messages and as log text, however sloppily it writes.
import type { JSONRPCMessage } from "@modelcontextprotocol/client";
import { Buffer } from "node:buffer";
import type { Readable } from "node:stream";
import { fieldsOf, isObject, type JsonObject, parseJson, withExactIntegers } from "../../base/json.ts";

const MAX_MESSAGE_BYTES = 256 * 2 ** 20;
const MAX_LOG_LINE = 65_536;
const EDGE = 200;

/** JSON-RPC has no code for "an answer was due and cannot be had". The v1 SDK uses this one for a timeout. */
const LOST = -32001;

/** Parsing would round a long id in a result's structured content, and Claude would then act on another one. */
export const withExactResult = (json: string): string =>
  json.includes('"structuredContent"') ? withExactIntegers(json) : json;

export const lostReply = (id: string | number, why: string): JSONRPCMessage => (
  { jsonrpc: "2.0", id, error: { code: LOST, message: why } }
);

/** Calls `onText` with whole lines, so that no secret is split between two calls. */
export function readLog(pipe: Readable, onText: (text: string) => void): void {
  let partial = "";
  pipe.setEncoding("utf8").on("end", () => partial && onText(partial)).on("data", (chunk: string) => {
    const text = partial + chunk;
    const end = text.lastIndexOf("\n") + 1 || (text.length > MAX_LOG_LINE ? text.length : 0);
    partial = text.slice(end);
    if (end) onText(text.slice(0, end));
  });
}

export interface MessageHandlers {
  onMessage(message: JSONRPCMessage): void;
  onNoise(text: string): void;
}

export function readMessages(pipe: Readable, handlers: MessageHandlers, maxBytes = MAX_MESSAGE_BYTES): void {
  const read = lineReader(handlers);
  let pieces: Buffer[] = [];
  let length = 0;
  const add = (piece: Buffer) => {
    length += piece.length;
    // Past the limit only the two ends are kept, because one of them has the id.
    if (length > maxBytes && pieces.length > 2) pieces = [pieces[0], pieces.at(-1)!];
    pieces.push(piece);
  };
  const endLine = () => {
    const text = (pieces.length === 1 ? pieces[0] : Buffer.concat(pieces)).toString();
    const tooLong = length > maxBytes;
    pieces = [];
    length = 0;
    if (tooLong) unreadable(text, `the reply is larger than ${maxBytes / 2 ** 20} MiB`, handlers);
    else read(text);
  };
  pipe.on("end", () => length && endLine()).on("data", (chunk: Buffer) => {
    let from = 0;
    for (let end; (end = chunk.indexOf(0x0a, from)) >= 0; from = end + 1) {
      add(chunk.subarray(from, end));
      endLine();
    }
    if (from < chunk.length) add(chunk.subarray(from));
  });
}

function lineReader(handlers: MessageHandlers): (line: string) => void {
  let indented: string[] | undefined;
  return function read(line) {
    // A pretty-printed message spans lines.
    if (indented && /^(\s|\}\s*$)/.test(line)) {
      indented.push(line);
      if (!line.startsWith("}")) return;
      [line, indented] = [indented.join("\n"), undefined];
    } else if (indented) {
      handlers.onNoise(`${indented.join("\n")}\n`);
      indented = undefined;
    }
    if (/^\{\s*$/.test(line)) return void (indented = [line]);
    if (!line.trim() || deliver(line, handlers)) return;
    // Noise with no line end of its own runs into the next message.
    const start = line.search(/\{\s*"(jsonrpc|id|result|error|method)"\s*:/);
    if (start > 0 && deliver(line.slice(start), handlers)) handlers.onNoise(`${line.slice(0, start)}\n`);
    else unreadable(line, "the reply is not valid JSON", handlers);
  };
}

function deliver(json: string, { onMessage }: MessageHandlers): boolean {
  const parsed = parseJson(withExactResult(json));
  const messages = [parsed].flat().filter(isObject).flatMap((item) => tidy(item) ?? []);
  messages.forEach((message) => onMessage(message));
  return messages.length > 0;
}

/** Fails the request that a broken reply belongs to, which would otherwise wait for its timeout. */
function unreadable(line: string, why: string, { onMessage, onNoise }: MessageHandlers): void {
  const start = line.slice(0, EDGE);
  const end = line.slice(-EDGE);
  const id = /^\s*\{\s*(?:"jsonrpc"\s*:\s*"2.0"\s*,\s*)?"id"\s*:\s*(\d+)/.exec(start) ??
    /"id"\s*:\s*(\d+)\s*\}\s*$/.exec(end);
  const isReply = /^\s*\{.*"(result|error)"\s*:/.test(start) && (start + end).includes('"jsonrpc"');
  if (id && isReply) onMessage(lostReply(Number(id[1]), why));
  else onNoise(`${line.slice(0, MAX_LOG_LINE)}\n`);
}

/** The message in the strict form that the SDK needs, or undefined for JSON that is only a log line. */
function tidy({ jsonrpc, id, method, params, result, error }: JsonObject): JSONRPCMessage | undefined {
  const hasId = typeof id === "string" || typeof id === "number";
  const base = { jsonrpc: "2.0", ...(hasId && { id }) };
  if (typeof method === "string" && jsonrpc) {
    return { ...base, method, ...(isObject(params) && { params }) } as JSONRPCMessage;
  }
  if (!hasId || !jsonrpc && result === undefined) return undefined;
  if (error) {
    const { code, message = typeof error === "string" ? error : JSON.stringify(error), data } = fieldsOf(error);
    return {
      ...base,
      error: { code: Number.isInteger(code) ? code : -32603, message: String(message), data },
    } as JSONRPCMessage;
  }
  const { _meta, ...fields } = isObject(result) ? result : { content: result ?? [] } as JsonObject;
  return { ...base, result: { ...fields, ...(isObject(_meta) && { _meta }) } } as JSONRPCMessage;
}
