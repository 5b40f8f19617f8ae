import { serveStdio } from "@modelcontextprotocol/server/stdio";
import process from "node:process";
import type { Agent } from "../../core/agent.ts";
import { unlessAborted, whenAborted } from "../../core/base/abort.ts";
import { usageError } from "../../core/base/outcome.ts";
import { madeUpToken } from "../../core/serve/access.ts";
import { mcpServerOf } from "../../core/serve/mcp.ts";
import { Service } from "../../core/serve/service.ts";
import { checkedTools } from "../../core/tools/direct.ts";
import { checkRoad, onlyWarnings, optionsFrom, withAgent } from "../agent.ts";
import type { Flags } from "../flags.ts";
import { stopper } from "../signals.ts";
import { screen, warn, warnOnce } from "../ui/report.ts";

type ServeFlags = Flags<"serve">;

export async function serve(flags: ServeFlags): Promise<number> {
  const { agents: files = [], port, askHost, parallel } = flags;
  const { signal } = stopper();
  if (!files.length) throw usageError("Name the agent to serve, with --agent FILE.");
  if (port !== undefined && askHost) {
    throw usageError("--ask-host is for stdio only. Over HTTP, people approve in the inbox.");
  }
  if (port === undefined && (flags.host ?? flags.publicUrl ?? flags.userHeader) !== undefined) {
    throw usageError("--host, --public-url and --user-header go with --port.");
  }
  return await withAgents(files, flags, async (agents) => {
    const service = new Service(agents, { parallel, warn });
    try {
      await (port === undefined ? onStdio(service, flags, signal) : onHttp(service, flags, port, signal));
      return 0;
    } finally {
      await service.close();
    }
  });
}

async function withAgents(
  [file, ...others]: string[],
  flags: ServeFlags,
  use: (agents: Agent[]) => Promise<number>,
): Promise<number> {
  if (file === undefined) return await use([]);
  return await withAgent({ ...await optionsFrom({ ...flags, agent: file }), ...onlyWarnings }, async (agent) => {
    await checkRoad(agent);
    return await withAgents(others, flags, (rest) => use([agent, ...rest]));
  });
}

/** A host allows little time for the handshake, so each agent's servers start with its first job. */
async function onStdio(service: Service, { askHost }: ServeFlags, signal: AbortSignal): Promise<void> {
  const hostLeft = new Promise((resolve) => process.stdin.on("end", resolve).on("close", resolve));
  serveStdio(() => mcpServerOf(service, { askHost }));
  await service.adoptUnfinished();
  await Promise.race([hostLeft, whenAborted(signal)]);
}

function tokenIn(variable: string): string {
  const token = process.env[variable] || madeUpToken();
  if (!process.env[variable]) screen.note(`${variable} is not set, so until this server stops it is ${token}`);
  return token;
}

async function onHttp(service: Service, flags: ServeFlags, port: number, signal: AbortSignal): Promise<void> {
  const { host = "127.0.0.1", publicUrl, userHeader } = flags;
  const { serveHttp } = await import("../../core/serve/http.ts");
  const checks = await unlessAborted(Promise.all(service.agents.map(({ wiring }) => checkedTools(wiring))), signal);
  checks.flatMap(({ warnings }) => warnings).forEach(warnOnce);
  const tokens = { callToken: tokenIn("TOOLLOOP_CALL_TOKEN"), approveToken: tokenIn("TOOLLOOP_APPROVE_TOKEN") };
  const { address, link, close } = await serveHttp(service, { host, port, publicUrl, userHeader, ...tokens });
  screen.note(`Serving ${service.agents.map(({ name }) => name).join(", ")} at ${address}/mcp\nThe inbox: ${link}`);
  await service.adoptUnfinished();
  await whenAborted(signal);
  close();
}
