// The v1 MCP SDK, as a peer. It is required, because Deno's type checker cannot follow its export map.
import { createRequire } from "node:module";

const load = (path) => createRequire(import.meta.url)(`@modelcontextprotocol/sdk/${path}.js`);

export const { Client } = load("client/index");
export const { StdioClientTransport } = load("client/stdio");
export const { StreamableHTTPClientTransport } = load("client/streamableHttp");
export const { Server } = load("server/index");
export const { SSEServerTransport } = load("server/sse");
export const { StreamableHTTPServerTransport } = load("server/streamableHttp");
export const { CallToolRequestSchema, ElicitRequestSchema, ListToolsRequestSchema } = load("types");
