import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { Chat, type ChatOptions } from "../../core/chat.ts";
import { McpServers } from "../../core/mcp/servers.ts";
import { findApiKey } from "../../core/system/environment.ts";
import { selfCommand } from "../../core/system/self.ts";
import { painter } from "../../core/views/terminal/screen.ts";
import { costLine, TerminalView } from "../../core/views/terminal/view.ts";
import { serveOffline } from "../../demo/offline.ts";
import { SCENARIOS } from "../../demo/scenarios.ts";
import { claudeOptions } from "../options.ts";
import { stopper } from "../signals.ts";
import { commandLine } from "../ui/hints.ts";
import { complain, screen } from "../ui/report.ts";

const SCRIPTED = { apiKey: "no-key-is-needed", model: "scripted", prices: { scripted: { input: 0, output: 0 } } };

export async function demo({ offline, logDir }: { offline?: boolean; logDir: string }): Promise<number> {
  const { signal } = stopper(), loopback = offline || !findApiKey() ? await serveOffline() : undefined;
  const model = loopback ? { ...SCRIPTED, baseURL: loopback.url } : await claudeOptions({});
  if (loopback) {
    const why = offline ? "Offline" : "No API key is set";
    screen.note(`${why}, so a scripted model and sample weather stand in.`, "yellow");
    screen.note("The SDK, HTTP, the three MCP servers and the logs are real.", "yellow");
  }
  const scratch = mkdtempSync(join(tmpdir(), "toolloop-demo-")), db = ["--db", join(scratch, "shop.db")];
  const [command, ...self] = selfCommand();
  const bundled = (...args: string[]) => ({ command, args: [...self, "mcp-server", ...args] });
  const mcpServers = new McpServers({
    orders: bundled("orders", ...db),
    customers: bundled("customers", ...db),
    weather: bundled("weather", ...loopback ? ["--base-url", loopback.url] : []),
  });
  try {
    return await play({ ...model, mcpServers, logDir, allow: ["mcp__orders__cancel_order"] }, signal);
  } finally {
    await mcpServers.close();
    loopback?.close();
    rmSync(scratch, { recursive: true, force: true });
  }
}

async function play(options: ChatOptions, signal: AbortSignal): Promise<number> {
  const paint = painter(1);
  for (const [index, { title, turns }] of SCENARIOS.entries()) {
    const { onEvent, onText, onProgress } = new TerminalView(screen, true);
    const chat = new Chat({ ...options, onEvent, onText, onProgress });
    screen.out(`\n${paint("bold", `${index + 1}. ${title}`)}\n`);
    try {
      for (const { prompt } of turns) {
        screen.out(`\n${paint("cyan", `> ${prompt}`)}\n`);
        const result = await chat.run(prompt, { signal });
        if (result.error) {
          complain(result.error);
          return result.exit_code;
        }
        screen.note(costLine(result), "dim");
      }
    } finally {
      await chat.close();
    }
  }
  const where = options.logDir === "logs" ? [] : ["--log-dir", options.logDir!];
  const command = commandLine("logs", "show", "last", ...where);
  screen.note(`\nEvery cycle is recorded in ${options.logDir}/. To read the last scenario:\n  ${command}`);
  return 0;
}
