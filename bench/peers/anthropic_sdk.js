import Anthropic from "@anthropic-ai/sdk";
import { mcpTools } from "@anthropic-ai/sdk/helpers/beta/mcp";
import { Client } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";
import { answerAll, fullHistory, maxSteps, mcpServers, model } from "./job.js";

const anthropic = new Anthropic(), clients = [];

async function toolsOf(entry) {
  const client = new Client({ name: "benchmark", version: "0" });
  clients.push(client);
  await client.connect(new StdioClientTransport(entry));
  const listed = await client.listTools();
  return mcpTools(listed.tools, client);
}

const tools = (await Promise.all(Object.values(mcpServers).map(toolsOf))).flat();
const speedOptions = {
  runToolsEagerly: true,
  cache_control: { type: "ephemeral" },
  ...fullHistory && { thread: false },
};

await answerAll(async (content) => {
  const request = { model, tools, messages: [{ role: "user", content }], max_tokens: 8000, stream: true };
  const reply = await anthropic.beta.messages.toolRunner({ ...request, ...speedOptions, max_iterations: maxSteps });
  return reply.content.at(-1).text;
});
await Promise.all(clients.map((client) => client.close()));
