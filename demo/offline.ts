// The demo's scripted model and sample weather, so that everything else in it is real without a key.
import type { MessageCreateParams } from "@anthropic-ai/sdk/resources/messages";
import { createServer } from "node:http";
import { type Block, blocksOf, textOf } from "../core/base/content.ts";
import { isObject, parseJson } from "../core/base/json.ts";
import type { AgentOptions } from "../core/options.ts";
import { listenOn } from "../core/system/listen.ts";
import { scriptedModel, type ScriptedReply } from "../core/testing/scripted.ts";
import { SCENARIOS, type Script, settleTicket } from "./scenarios.ts";

const SAMPLE_WEATHER: Record<string, object> = {
  "/v1/search": { results: [{ name: "Paris", country: "France", latitude: 48.85, longitude: 2.35 }] },
  "/v1/forecast": { current: { temperature_2m: 18.5, relative_humidity_2m: 60, wind_speed_10m: 11, weather_code: 2 } },
};

function scriptFor(prompt: string): Script {
  const turn = SCENARIOS.flatMap(({ turns }) => turns).find((one) => one.prompt === prompt);
  if (turn) return turn.script();
  if (prompt.startsWith("Ticket ")) return settleTicket(prompt);
  throw new Error("The scripted model knows only the demo's prompts. For any other, choose a real model");
}

/** Runs the newest prompt's script from its start, through the results so far, to find what it says next. */
function nextReply({ messages }: MessageCreateParams): ScriptedReply {
  const turns = messages.filter(({ role }) => role === "user").map(blocksOf);
  const start = turns.findLastIndex((blocks) => blocks.at(-1)!.type === "text");
  const script = scriptFor(textOf(turns[start].slice(-1)));
  let step = script.next();
  for (const blocks of turns.slice(start + 1)) {
    const results = blocks.filter((block) => block.type === "tool_result");
    const failed = results.find(({ is_error }) => is_error);
    if (failed) return `That was not done. ${textOf(failed.content as Block[])}`;
    // The data is the last part of a result. A note of an approver's changes may come before it.
    step = script.next(
      results.map(({ content }) => (content as Block[]).map((block) => parseJson(textOf([block]))).find(isObject)),
    );
  }
  return step.done ? step.value : step.value.map(([call, input]) => ({ call, input }));
}

/** What the model named "scripted" stands for. */
export const scriptedOptions = (): AgentOptions => (
  { client: scriptedModel(nextReply), model: "scripted", prices: { scripted: { input: 0, output: 0 } } }
);

export async function serveSampleWeather(): Promise<{ url: string; close(): void }> {
  const server = createServer((request, response) =>
    response.end(JSON.stringify(SAMPLE_WEATHER[request.url!.split("?")[0]] ?? {}))
  );
  return { url: await listenOn(server, "127.0.0.1", 0), close: () => server.close() };
}
