// `tools` and `call`: the servers, with no model.
import { unlessAborted } from "../../core/base/abort.ts";
import { usageError } from "../../core/base/outcome.ts";
import { grouped, plural } from "../../core/base/text.ts";
import type { CallResult } from "../../core/loop/events.ts";
import { needsSearch } from "../../core/loop/request.ts";
import { estimateTokens, type OfferedTool, type Toolset } from "../../core/loop/toolset.ts";
import { checkDeny, withoutDenied } from "../../core/rules/globs.ts";
import { Toolbox } from "../../core/tools/toolbox.ts";
import { contentText, oneLine, table } from "../../core/views/format.ts";
import type { OutputFlags, PermissionFlags, ServerFlags } from "../flags.ts";
import { jsonArgument, openServers } from "../options.ts";
import { stopper } from "../signals.ts";
import { complain, print, printJson, screen, warn } from "../ui/report.ts";

export const NO_SERVERS = "There are no servers. Name some with --mcp-config FILE, --stdio COMMAND or --url URL.";

async function withTools(
  flags: ServerFlags,
  use: (toolset: Toolset, toolbox: Toolbox, signal: AbortSignal) => number | Promise<number>,
): Promise<number> {
  const { signal } = stopper(), servers = await openServers(flags), toolbox = new Toolbox([servers], []);
  if (!servers.names.length) throw usageError(NO_SERVERS);
  toolbox.listen((notice) => notice.type === "warning" && warn(notice.text));
  try {
    return await use(await unlessAborted(toolbox.list(), signal), toolbox, signal);
  } catch (error) {
    throw error instanceof Error ? Object.assign(error, { message: toolbox.scrub(error.message) }) : error;
  } finally {
    await servers.close();
  }
}

export function describeTools(toolset: Toolset, withRepairs: boolean): string {
  const sizes = toolset.tools.map(({ definition }) => estimateTokens(definition));
  const cells = toolset.tools.map((
    { definition, readOnly },
    at,
  ) => [definition.name, readOnly ? "read" : "write", `~${plural(sizes[at], "token")}`]);
  const rows = table(cells);
  const lines = toolset.tools.flatMap(({ definition, repairs = [] }, at) => [
    rows[at],
    ...definition.description ? [`  ${oneLine(definition.description, screen.width - 3)}`] : [],
    ...withRepairs ? repairs.map((repair) => `  repaired ${oneLine(repair, 300)}`) : [],
  ]);
  const total = `${plural(sizes.length, "tool")}, about ${grouped(sizes.reduce((sum, size) => sum + size, 0))} tokens`;
  return [...lines, "", `${total}${needsSearch(toolset) ? ", so they go behind tool search" : ""}.`].join("\n")
    .trimStart();
}

export function tools(flags: ServerFlags & PermissionFlags & OutputFlags): Promise<number> {
  return withTools(flags, (all) => {
    checkDeny(all, flags.deny ?? []);
    const toolset = withoutDenied(all, flags.deny ?? []);
    if (flags.outputFormat === "text") print(describeTools(toolset, true));
    else {
      printJson(toolset.tools.map(({ definition, readOnly, server, originalName, repairs = [] }) => (
        {
          ...definition,
          server,
          original_name: originalName ?? definition.name,
          read_only: readOnly,
          tokens: estimateTokens(definition),
          repairs,
        }
      )));
    }
    return 0;
  });
}

/** By its whole name, or by the server's own name for it when only one server has that. */
function findTool({ tools }: Toolset, given: string): OfferedTool {
  const namesOf = ({ definition, originalName }: OfferedTool) => [definition.name, originalName ?? ""];
  const exact = tools.filter((tool) => namesOf(tool).includes(given));
  const matches = exact.length
    ? exact
    : tools.filter((tool) => namesOf(tool).some((name) => name.endsWith(`__${given}`)));
  if (matches.length === 1) return matches[0];
  if (!matches.length) throw usageError(`There is no tool "${given}". "toolloop tools" lists them.`);
  throw usageError(
    `Several tools are named ${given}. Choose one: ${matches.map(({ definition }) => definition.name).join(", ")}.`,
  );
}

export function call(given: string, json = "{}", flags: ServerFlags & OutputFlags): Promise<number> {
  const input = jsonArgument(json, "input");
  return withTools(flags, async (toolset, toolbox, signal) => {
    const { definition: { name }, readOnly } = findTool(toolset, given);
    let result: CallResult | undefined;
    await toolbox.run({
      calls: [{ id: "call", name, input }],
      write: !readOnly,
      maxResultChars: Infinity,
      signal,
      onResult: (got) => result = got,
    });
    if (result?.status !== "unknown") signal.throwIfAborted();
    const { status, content, raw } = result!;
    if (flags.outputFormat === "json") {
      printJson({ name, status, is_error: status !== "ok", content, raw: raw ?? { content } });
    } else (status === "ok" ? print : complain)(contentText(content));
    return status === "ok" ? 0 : status === "unknown" ? 7 : 1;
  });
}
