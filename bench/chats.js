// The library's part in the scale benchmark: many chats at once in one process, on one set of servers.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import process from "node:process";
import { Chat, McpServers } from "../dist/mod.js";

const mcpServers = new McpServers(JSON.parse(readFileSync("servers.json")).mcpServers);
await Promise.all(Array.from({ length: Number(process.argv[2]) }, async () => {
  const chat = new Chat({ mcpServers, logDir: "logs" });
  assert.equal((await chat.run("Go")).subtype, "success");
  await chat.close();
}));
await mcpServers.close();
