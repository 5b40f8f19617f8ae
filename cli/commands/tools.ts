// `tools`: the servers and their tools, with no model.
import type { Agent } from "../../core/agent.ts";
import { unlessAborted } from "../../core/base/abort.ts";
import type { JsonObject } from "../../core/base/json.ts";
import { usageError } from "../../core/base/outcome.ts";
import { estimateTokens, type ServerOutput } from "../../core/loop/toolset.ts";
import type { McpServers } from "../../core/mcp/servers.ts";
import { checkedTools, findTool, type ToolReport } from "../../core/tools/direct.ts";
import { indent, printable } from "../../core/views/format.ts";
import { describeServer, describeTool, describeTools, type ServerSurvey } from "../../core/views/terminal/tools.ts";
import { askingPerson, NO_SERVERS, optionsFrom, withAgent } from "../agent.ts";
import type { AgentFlags, Flags } from "../flags.ts";
import { stopper } from "../signals.ts";
import { print, screen, warn, warnOnce } from "../ui/report.ts";

function printOutput({ server, stream, text }: ServerOutput): void {
  const lines = printable(text.trimEnd());
  if (stream !== "stdout") return screen.note(indent(lines, printable(`[${server} ${stream}] `)), "dim");
  warn(
    `The server "${server}" wrote this to standard output, which is for JSON-RPC alone. Use standard error:\n${
      indent(lines)
    }`,
  );
}

/** For a server's author, who is shown all that the servers write. */
export async function withServers(
  flags: AgentFlags,
  use: (agent: Agent, signal: AbortSignal) => Promise<number>,
): Promise<number> {
  const { signal } = stopper();
  const options = { ...await optionsFrom(flags), ...askingPerson(), onOutput: printOutput };
  return await withAgent(options, async (agent) => {
    if (!agent.wiring.servers.names.length) throw usageError(NO_SERVERS);
    agent.wiring.tools.listen((notice) => notice.type === "warning" && warnOnce(notice.text));
    const { warnings } = await unlessAborted(checkedTools(agent.wiring), signal);
    [...options.file?.warnings ?? [], ...warnings].forEach(warnOnce);
    return await use(agent, signal);
  });
}

export function tools(flags: Flags<"tools">, name?: string): Promise<number> {
  const asJson = flags.format === "json";
  return withServers(flags, async (agent, signal) => {
    if (flags.servers) {
      const servers = await unlessAborted(surveyOf(agent.wiring.servers), signal);
      print(asJson ? JSON.stringify(servers) : servers.map(describeServer).join("\n\n"));
    } else if (name !== undefined) {
      const tool = findTool(await agent.tools(), name);
      print(asJson ? JSON.stringify(toolJson(tool)) : describeTool(tool));
    } else {
      const all = await agent.tools();
      print(
        asJson ? JSON.stringify(all.filter(({ offered }) => offered).map(toolJson)) : describeTools(all, screen.width),
      );
    }
    return 0;
  });
}

function toolJson(
  { definition, readOnly, server, originalName, outputSchema, repairs = [], rules }: ToolReport,
): JsonObject {
  return {
    ...definition,
    output_schema: outputSchema,
    server,
    original_name: originalName ?? definition.name,
    read_only: readOnly,
    tokens: estimateTokens(definition),
    repairs,
    rules,
  };
}

async function surveyOf(servers: McpServers): Promise<ServerSurvey[]> {
  const [statuses, prompts, resources] = await Promise.all([servers.status(), servers.prompts(), servers.resources()]);
  return statuses.map((status) => ({
    ...status,
    prompts: prompts.filter(({ server }) => server === status.name),
    resources: resources.filter(({ server }) => server === status.name),
  }));
}
