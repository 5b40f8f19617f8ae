// A scripted model and sample weather on loopback, so that everything else in the demo is real without a key.
import type { Message, MessageCreateParams, Tool } from "@anthropic-ai/sdk/resources/messages";
import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { json } from "node:stream/consumers";
import { type Block, blocksOf, textOf } from "../core/base/content.ts";
import { estimateTokens } from "../core/loop/toolset.ts";
import { SCENARIOS } from "./scenarios.ts";
import { streamOf } from "./sse.ts";

const SAMPLE_WEATHER: Record<string, object> = {
  "/v1/search": { results: [{ name: "Paris", country: "France", latitude: 48.85, longitude: 2.35 }] },
  "/v1/forecast": { current: { temperature_2m: 18.5, relative_humidity_2m: 60, wind_speed_10m: 11, weather_code: 2 } },
};

/** Runs the newest prompt's script from its start, through the results so far, to find what it says next. */
function nextBlocks({ messages, tools = [] }: MessageCreateParams): object[] {
  const start = messages.findLastIndex(({ content }) => typeof content === "string");
  const script = SCENARIOS.flatMap(({ turns }) => turns).find(({ prompt }) => prompt === messages[start].content)!
    .script();
  let step = script.next();
  for (const message of messages.slice(start + 1).filter(({ role }) => role === "user")) {
    const results = blocksOf(message).filter((block) => block.type === "tool_result");
    const texts = results.map(({ content }) => textOf(content as Block[]));
    const failed = results.findIndex(({ is_error }) => is_error);
    if (failed >= 0) return [{ type: "text", text: `A tool failed: ${texts[failed]}` }];
    step = script.next(texts.map((text) => JSON.parse(text)));
  }
  if (step.done) return [{ type: "text", text: step.value }];
  return step.value.map(([tool, input], at) => {
    const { name } = (tools as Tool[]).find((offered) => offered.name.endsWith(`__${tool}`))!;
    return { type: "tool_use", id: `toolu_demo_${messages.length}_${at}`, name, input };
  });
}

function replyTo(request: MessageCreateParams): Message {
  const content = nextBlocks(request) as Message["content"];
  return {
    id: `msg_demo_${request.messages.length}`,
    type: "message",
    role: "assistant",
    model: request.model,
    content,
    stop_reason: content[0].type === "tool_use" ? "tool_use" : "end_turn",
    usage: { input_tokens: estimateTokens(request), output_tokens: estimateTokens(content) },
  } as Message;
}

export async function serveOffline(): Promise<{ url: string; close(): void }> {
  const server = createServer(async (request, response) => {
    const [path] = request.url!.split("?");
    if (path !== "/v1/messages") return void response.end(JSON.stringify(SAMPLE_WEATHER[path] ?? {}));
    try {
      const events = [...streamOf(replyTo(await json(request) as MessageCreateParams))];
      response.writeHead(200, { "content-type": "text/event-stream" }).end(events.join(""));
    } catch {
      response.writeHead(400).end("The scripted model knows only the demo's prompts.");
    }
  }).listen(0, "127.0.0.1");
  await once(server, "listening");
  return { url: `http://127.0.0.1:${(server.address() as AddressInfo).port}`, close: () => server.close() };
}
