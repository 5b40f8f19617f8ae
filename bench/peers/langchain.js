import { ChatAnthropic } from "@langchain/anthropic";
import { MultiServerMCPClient } from "@langchain/mcp-adapters";
import { anthropicPromptCachingMiddleware, createAgent } from "langchain";
import { answerAll, maxSteps, mcpServers, model } from "./job.js";

const servers = Object.keys(mcpServers).length
  ? new MultiServerMCPClient({ mcpServers, prefixToolNameWithServerName: false })
  : undefined;
const agent = createAgent({
  model: new ChatAnthropic({ model, maxTokens: 8000, streaming: true }),
  tools: await servers?.getTools() ?? [],
  middleware: [anthropicPromptCachingMiddleware({ minMessagesToCache: 1 })],
});

await answerAll(async (content) => {
  const { messages } = await agent.invoke({ messages: [{ role: "user", content }] }, { recursionLimit: 4 * maxSteps });
  return messages.at(-1).text;
});
await servers?.close();
