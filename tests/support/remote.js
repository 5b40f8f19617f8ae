// An MCP server on Streamable HTTP with no SDK, so that a test can answer a call in any way at all.
import { json } from "node:stream/consumers";

export const TEXT_RESULT = { content: [{ type: "text", text: "Done" }] };

/**
 * It has a read, `look`, and a write, `refund`. `intercept(message, request, response)` returns true once it has
 * answered. Gives the address, and the names of the `calls` that arrived.
 */
export async function remoteShop(box, intercept = () => false) {
  const calls = [];
  const tools = ["look", "refund"].map((name) => ({
    name,
    inputSchema: { type: "object" },
    annotations: { readOnlyHint: name === "look" },
  }));
  const results = {
    "initialize": {
      protocolVersion: "2025-11-25",
      capabilities: { tools: {} },
      serverInfo: { name: "shop", version: "1" },
    },
    "tools/list": { tools },
    "tools/call": TEXT_RESULT,
  };
  const url = await box.serve(async (request, response) => {
    if (request.method !== "POST") return response.writeHead(405).end();
    const message = await json(request);
    const { id, method, params } = message;
    if (method === "tools/call") calls.push(params.name);
    if (await intercept(message, request, response)) return;
    if (id === undefined) return response.writeHead(202).end();
    const answer = results[method]
      ? { result: results[method] }
      : { error: { code: -32601, message: "No such method" } };
    response.writeHead(200, { "content-type": "application/json", "mcp-session-id": "one" });
    response.end(JSON.stringify({ jsonrpc: "2.0", id, ...answer }));
  });
  box.write("servers.json", { mcpServers: { shop: { url } } });
  return { url, calls };
}
