// The SDK fails a whole list for one odd tool, and a whole result for one odd block. So it is handed a stand-in that it
// accepts, with the server's own reply tucked inside, and we judge that part by part.
import type { JSONRPCMessage, Transport } from "@modelcontextprotocol/client";
import { fieldsOf, isObject, type JsonObject } from "../../base/json.ts";
import { lostReply } from "./pipes.ts";

const ORIGINAL = "toolloop/original";

/** What the server itself sent, for a result or a listed tool that came through the tap. */
export const originalOf = (item: { _meta?: JsonObject }): unknown => (item._meta![ORIGINAL] as () => unknown)();

// In a function, so that the SDK's validators neither walk nor copy it.
const tucked = (original: unknown) => ({ _meta: { [ORIGINAL]: () => original } });

/** Keeps only what the SDK needs in order to copy `x-mcp-header` arguments into HTTP headers. */
function standInTool(tool: unknown, mirrorsHeaders: boolean): JsonObject {
  const { name, inputSchema } = fieldsOf(tool);
  const { required: _, $schema: __, properties, ...rest } = mirrorsHeaders && isObject(inputSchema)
    ? inputSchema
    : {} as JsonObject;
  const fields = Object.entries(isObject(properties) ? properties : {}).filter(([, property]) => isObject(property));
  return {
    name: String(name),
    inputSchema: { ...rest, type: "object", properties: Object.fromEntries(fields) },
    ...tucked(tool),
  };
}

function standIn(method: string | undefined, result: JsonObject, mirrorsHeaders: boolean): JsonObject {
  const { resultType = "complete", tools, nextCursor } = result;
  if (resultType !== "complete") return result;
  if (method === "tools/call" || method === "resources/read") {
    return { resultType, content: [], contents: [], ttlMs: 0, cacheScope: "private", ...tucked(result) };
  }
  if (method !== "tools/list") return result;
  return {
    resultType,
    ttlMs: 0,
    cacheScope: "private",
    tools: (Array.isArray(tools) ? tools : []).map((tool) => standInTool(tool, mirrorsHeaders)),
    ...((nextCursor || nextCursor === 0) && { nextCursor: String(nextCursor) }),
  };
}

/** Goes on a transport that is already connected. */
export function tap(transport: Transport, mirrorsHeaders: boolean): void {
  const methods = new Map<string, string>();
  const send = transport.send.bind(transport);
  const deliver = transport.onmessage!;
  transport.send = (message, options) => {
    if ("method" in message && message.method === "notifications/cancelled") {
      methods.delete(String(message.params?.requestId));
    }
    if (!("method" in message && "id" in message) || message.method === "subscriptions/listen") {
      return send(message, options);
    }
    const id = String(message.id);
    methods.set(id, message.method);
    // Left alone, the SDK waits out the timeout when an HTTP stream is cut before its answer.
    const onRequestStreamEnd = () => methods.delete(id) && deliver(lostReply(message.id, "the connection was cut"));
    return send(message, { ...options, onRequestStreamEnd });
  };
  transport.onmessage = (message: JSONRPCMessage, extra) => {
    if ("method" in message) return deliver(message, extra);
    const method = methods.get(String(message.id));
    methods.delete(String(message.id));
    deliver(
      "result" in message ? { ...message, result: standIn(method, message.result, mirrorsHeaders) } : message,
      extra,
    );
  };
}

/** Shows `onMessage` all that passes a transport, its handshake included. Goes on before it is connected. */
export function observe(
  transport: Transport,
  onMessage: (direction: "sent" | "received", message: JSONRPCMessage) => void,
): void {
  if (observed.has(transport)) return; // a stdio transport is connected again for the other protocol era
  observed.add(transport);
  const send = transport.send.bind(transport);
  transport.send = (message, options) => {
    onMessage("sent", message);
    return send(message, options);
  };
  // Handlers wrap one another, and only the outermost sees the message as it came.
  let handler: Transport["onmessage"];
  let depth = 0;
  Object.defineProperty(transport, "onmessage", {
    get: () => handler,
    set(given: Transport["onmessage"]) {
      handler = given && ((message, extra) => {
        if (!depth) onMessage("received", message);
        depth++;
        try {
          given(message, extra);
        } finally {
          depth--;
        }
      });
    },
  });
}

const observed = new WeakSet<Transport>();
