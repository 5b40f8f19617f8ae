import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import type { Agent } from "../../core/agent.ts";
import { errorOf } from "../../core/base/outcome.ts";
import { claudeKeys } from "../../core/system/environment.ts";
import { selfCommand } from "../../core/system/self.ts";
import { painter } from "../../core/views/terminal/screen.ts";
import { costLine, terminalView } from "../../core/views/terminal/view.ts";
import { serveSampleWeather } from "../../demo/offline.ts";
import { SCENARIOS } from "../../demo/scenarios.ts";
import { checkRoad, optionsFrom, withAgent } from "../agent.ts";
import type { Flags } from "../flags.ts";
import { stopper } from "../signals.ts";
import { commandLine, recordFlags } from "../ui/hints.ts";
import { screen } from "../ui/report.ts";

export async function demo(flags: Flags<"demo">): Promise<number> {
  const { signal } = stopper();
  const weather = flags.offline || !claudeKeys().length ? await serveSampleWeather() : undefined;
  if (weather) {
    screen.note(
      `${flags.offline ? "Offline" : "No API key is set"}, so a scripted model and sample weather stand in.`,
      "yellow",
    );
    screen.note("The SDK, the three MCP servers and the logs are real.", "yellow");
  }
  const scratch = mkdtempSync(join(tmpdir(), "toolloop-demo-"));
  const db = ["--db", join(scratch, "shop.db")];
  const [command, ...self] = selfCommand();
  const bundled = (...args: string[]) => ({ command, args: [...self, "mcp-server", ...args] });
  const mcpServers = {
    orders: bundled("orders", ...db),
    customers: bundled("customers", ...db),
    weather: bundled("weather", ...weather ? ["--base-url", weather.url] : []),
  };
  try {
    const options = {
      ...await optionsFrom(flags, { withServers: false }),
      mcpServers,
      allow: ["mcp__orders__cancel_order"],
    };
    return await withAgent({ ...options, model: weather && "scripted" }, (agent) => play(agent, flags, signal));
  } finally {
    weather?.close();
    rmSync(scratch, { recursive: true, force: true });
  }
}

async function play(agent: Agent, flags: Flags<"demo">, signal: AbortSignal): Promise<number> {
  const paint = painter(1);
  await checkRoad(agent);
  for (const [index, { title, turns }] of SCENARIOS.entries()) {
    const chat = await agent.chat((await terminalView(screen, true)).hooks);
    screen.out(`\n${paint("bold", `${index + 1}. ${title}`)}\n`);
    try {
      for (const { prompt } of turns) {
        screen.out(`\n${paint("cyan", `> ${prompt}`)}\n`);
        const result = await chat.run(prompt, { signal });
        if (result.error) throw errorOf(chat.outcome!);
        screen.note(costLine(result, screen.width), "dim");
      }
    } finally {
      await chat.close();
    }
  }
  const command = commandLine(agent, "logs", "show", "last", ...recordFlags(flags));
  screen.note(`\nEvery cycle is recorded in "${agent.wiring.store!.place}". To read the last scenario:\n  ${command}`);
  return 0;
}
