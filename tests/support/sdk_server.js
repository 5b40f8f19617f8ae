// A server on the MCP SDK. Run as a program, it speaks only 2026-07-28 on stdio and notes each start in a file.
import { McpServer } from "@modelcontextprotocol/server";
import { serveStdio } from "@modelcontextprotocol/server/stdio";
import { appendFileSync } from "node:fs";
import process from "node:process";
import { z } from "zod";

export function echoServer() {
  const server = new McpServer({ name: "echo", version: "1" });
  server.registerTool("echo", { inputSchema: z.object({ text: z.string() }) }, ({ text }) => (
    { content: [{ type: "text", text }] }
  ));
  return server;
}

if (process.argv[1]?.endsWith("sdk_server.js")) {
  appendFileSync(process.argv[2], "started\n");
  serveStdio(echoServer, { legacy: "reject" });
}
