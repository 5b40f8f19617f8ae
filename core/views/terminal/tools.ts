// Servers and their tools, as `tools` and a chat list them.
import type { Prompt } from "@modelcontextprotocol/client";
import { grouped, plural } from "../../base/text.ts";
import { needsSearch } from "../../loop/request.ts";
import { estimateTokens } from "../../loop/toolset.ts";
import type { ServerPrompt, ServerResource, ServerStatus } from "../../mcp/servers.ts";
import type { ToolReport } from "../../tools/direct.ts";
import { indent, oneLine, table } from "../format.ts";

export interface ServerSurvey extends ServerStatus {
  prompts: ServerPrompt[];
  resources: ServerResource[];
}

function notesOn({ rules, repairs = [], fixed = {}, readOnly }: ToolReport): string[] {
  const mayRun = readOnly || rules.some((rule) => rule.startsWith("allow "));
  return [
    ...rules.map((rule) => `rule: ${rule}`),
    ...rules.length && !mayRun ? ["no rule allows it, so it waits for a person"] : [],
    ...Object.entries(fixed).map(([key, { value }]) => `fixed: ${key} is ${JSON.stringify(value)}`),
    ...repairs.map((repair) => `repaired ${oneLine(repair, 300)}`),
  ];
}

const summaryOf = ({ definition, readOnly }: ToolReport): string[] => [
  definition.name,
  readOnly ? "read" : "write",
  `~${plural(estimateTokens(definition), "token")}`,
];

export function describeTools(all: ToolReport[], width: number): string {
  const tools = all.filter(({ offered }) => offered);
  const rows = table(tools.map(summaryOf));
  const lines = tools.flatMap((tool, at) => {
    const { description } = tool.definition;
    return [
      rows[at],
      ...[...description ? [oneLine(description, width - 3)] : [], ...notesOn(tool)].map((line) => indent(line)),
    ];
  });
  const tokens = tools.reduce((sum, { definition }) => sum + estimateTokens(definition), 0);
  const total = `${plural(tools.length, "tool")}, about ${grouped(tokens)} tokens`;
  const denied = all.filter(({ offered }) => !offered).map(({ definition }) => definition.name);
  return [
    ...lines,
    "",
    `${total}${needsSearch({ tools }) ? ", so they go behind tool search" : ""}.`,
    ...denied.length ? [`Denied, and so not offered: ${denied.join(", ")}`] : [],
  ].join("\n").trimStart();
}

export function describeTool(tool: ToolReport): string {
  const { definition: { description, input_schema }, outputSchema } = tool;
  const schema = (title: string, value: unknown) => value && `${title}:\n${indent(JSON.stringify(value, null, 2))}`;
  const parts = [
    summaryOf(tool).join("  "),
    description,
    notesOn(tool).join("\n"),
    schema("Input", input_schema),
    schema("Output", outputSchema),
  ];
  return parts.filter(Boolean).join("\n\n");
}

export const promptUsage = ({ arguments: wanted = [] }: Prompt): string =>
  wanted.map(({ name, required }) => required ? `<${name}>` : `[${name}]`).join(" ");

export const statusCells = ({ name, tools, protocol, problem }: ServerStatus): string[] =>
  problem ? [name, "unavailable", oneLine(problem, 200)] : [name, plural(tools, "tool"), `protocol ${protocol}`];

export function describeServer(server: ServerSurvey): string {
  const section = (title: string, lines: string[]) =>
    lines.length ? [indent(`${title}:\n${indent(lines.join("\n"))}`)] : [];
  const prompts = server.prompts.map((
    prompt,
  ) => [`${prompt.name} ${promptUsage(prompt)}`, oneLine(prompt.description ?? "", 200)]);
  const resources = server.resources.map(({ uri, name, description }) => [uri, oneLine(description ?? name, 200)]);
  return [
    statusCells(server).join("  "),
    ...section("Instructions", server.instructions ? [server.instructions.trim()] : []),
    ...section("Prompts", table(prompts)),
    ...section("Resources", table(resources)),
  ].join("\n");
}
