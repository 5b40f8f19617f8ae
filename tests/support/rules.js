// The Messages API's rules for a request, as far as a tool loop can break them.
import Ajv from "ajv/dist/2020.js";
import { createHash } from "node:crypto";

const ajv = new Ajv.default();
const IMAGE_STARTS = { "image/png": "iVBOR", "image/jpeg": "/9j/", "image/gif": "R0lG", "image/webp": "UklG" };
const FIELDS = [
  ...["model", "max_tokens", "messages", "system", "tools", "stream", "thinking", "output_config", "tool_choice"],
  ...["cache_control", "metadata", "container"],
];

export const blocksOf = ({ content }) =>
  typeof content === "string" ? [{ type: "text", text: content }] : content ?? [];
const idsOf = (message, type, field) => blocksOf(message ?? {}).filter((b) => b.type === type).map((b) => b[field]);

/** A thinking block is bound to its own text, and to all that came before it. */
export function signatureOf({ system, tools = [] }, before, thought) {
  const shown = before.map((message) => blocksOf(message).filter(({ type }) => type !== "thinking"));
  const json = JSON.stringify(
    [system, tools, shown, thought],
    (key, value) => key === "cache_control" ? undefined : value,
  );
  return createHash("sha256").update(json).digest("base64");
}

export function* schemaBreaches(schema) {
  if (schema?.type !== "object") yield "input_schema.type must be object";
  if (schema.oneOf || schema.anyOf || schema.allOf) yield "input_schema has a union at the top level";
  for (const key of Object.keys(schema.properties ?? {})) if (!/^[\w.-]{1,64}$/.test(key)) yield `illegal key ${key}`;
  if (!ajv.validateSchema(schema)) yield `invalid schema: ${ajv.errorsText()}`;
}

function* toolBreaches(tools) {
  if (new Set(tools.map(({ name }) => name)).size < tools.length) yield "tool names must be unique";
  if (tools.length && tools.every((tool) => tool.defer_loading)) yield "all tools cannot be deferred";
  for (const { type, name, input_schema, description: _, defer_loading, cache_control, ...extra } of tools) {
    if (!/^[\w-]{1,64}$/.test(name)) yield `illegal tool name ${name}`;
    if (!type && Object.keys(extra).length) yield `extra fields in ${name}`;
    if (defer_loading && cache_control) yield "a deferred tool cannot be cached";
    if (!type) yield* schemaBreaches(input_schema);
  }
}

function* blockBreaches(block) {
  if (block.type === "text" && !block.text.trim()) yield "text blocks must not be blank";
  if (block.type === "image" && !block.source.data.startsWith(IMAGE_STARTS[block.source.media_type])) {
    yield "messages.image.source: the bytes are not of that type";
  }
  if (block.type !== "tool_result") return;
  const inner = blocksOf(block);
  if (block.is_error && (!inner.length || inner.some(({ type }) => type !== "text"))) yield "an error must be text";
  for (const part of inner) yield* blockBreaches(part);
}

export function* breachesOf(body) {
  const { messages, tools = [] } = body;
  for (const field of Object.keys(body)) if (!FIELDS.includes(field)) yield `${field}: extra inputs are not permitted`;
  if (/(?<!\\)(\\\\)*\\ud[89a-f]/.test(JSON.stringify(body))) yield "a lone surrogate";
  if (JSON.stringify(body).split('"cache_control":').length > 5) yield "at most 4 blocks may have cache_control";
  const callIds = messages.flatMap((message) => idsOf(message, "tool_use", "id"));
  if (new Set(callIds).size < callIds.length || callIds.includes("")) yield "tool_use ids must be unique";
  yield* toolBreaches(tools);
  if (messages[0]?.role !== "user") yield "the first message must be the user's";
  const last = messages.at(-1);
  if (last?.role !== "user" && !idsOf(last, "server_tool_use", "id").length) yield "prefill is not supported";
  for (const [at, message] of messages.entries()) {
    const asked = idsOf(messages[at - 1], "tool_use", "id");
    const answered = idsOf(message, "tool_result", "tool_use_id");
    if (String(asked.sort()) !== String(answered.sort())) yield `messages.${at}: each tool_use needs one tool_result`;
    if (!blocksOf(message).length) yield `messages.${at}: empty content`;
    for (const block of blocksOf(message)) {
      yield* blockBreaches(block);
      if (block.type === "thinking" && block.signature !== signatureOf(body, messages.slice(0, at), block.thinking)) {
        yield `messages.${at}: The block is bound to a different conversation.`;
      }
    }
  }
}
