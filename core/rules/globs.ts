import { usageError } from "../base/outcome.ts";
import type { OfferedTool, Toolset } from "../loop/toolset.ts";

export type ToolTest = (tool: OfferedTool) => boolean;

/** Tests names against globs, where `*` is any run of characters and `?` is any one. */
export function globTest(globs: readonly string[]): (name: string) => boolean {
  const source = (glob: string) => glob.replace(/[.+^${}()|[\]\\]/g, "\\$&").replace(/\*+/g, ".*").replaceAll("?", ".");
  const patterns = globs.map((glob) => new RegExp(`^${source(glob)}$`, "s"));
  return (name) => patterns.some((pattern) => pattern.test(name));
}

/** Tests a tool's name, before and after repair. */
export function toolTest(globs: readonly string[]): ToolTest {
  const matches = globTest(globs);
  return ({ definition, originalName }) => matches(definition.name) || matches(originalName ?? definition.name);
}

export function withoutDenied(toolset: Toolset, deny: readonly string[]): Toolset {
  if (!deny.length) return toolset;
  const denied = toolTest(deny);
  return { ...toolset, tools: toolset.tools.filter((tool) => !denied(tool)) };
}

/** A message for each glob that matches no tool, and so is likely a typo. */
export function idleGlobs({ tools }: Toolset, flag: "--allow" | "--deny", globs: readonly string[]): string[] {
  const help = 'Names look like mcp__SERVER__TOOL; "toolloop tools" lists them.';
  const idle = globs.filter((glob) => !tools.some(toolTest([glob])));
  return idle.map((glob) => `${flag} "${glob}" matches no tool. ${help}`);
}

/** A typo in a deny rule would leave the tool on offer. */
export function checkDeny(toolset: Toolset, deny: readonly string[]): void {
  const [problem] = idleGlobs(toolset, "--deny", deny);
  if (problem) throw usageError(problem);
}
