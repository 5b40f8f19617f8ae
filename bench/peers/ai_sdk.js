import { createAnthropic } from "@ai-sdk/anthropic";
import { createMCPClient } from "@ai-sdk/mcp";
import { Experimental_StdioMCPTransport } from "@ai-sdk/mcp/mcp-stdio";
import { isStepCount, streamText } from "ai";
import process from "node:process";
import { answerAll, maxSteps, mcpServers, model } from "./job.js";

const tools = {}, clients = [];
await Promise.all(
  Object.values(mcpServers).map(async (entry) => {
    const client = await createMCPClient({ transport: new Experimental_StdioMCPTransport(entry) });
    clients.push(client);
    Object.assign(tools, await client.tools());
  }),
);

const claude = createAnthropic({ baseURL: new URL("/v1", process.env.ANTHROPIC_BASE_URL).href })(model);
const caching = { anthropic: { cacheControl: { type: "ephemeral" } } };

await answerAll((prompt) =>
  streamText({ model: claude, tools, prompt, stopWhen: isStepCount(maxSteps), providerOptions: caching }).text
);
await Promise.all(clients.map((client) => client.close()));
