import { suggest } from "../base/text.ts";
import type { OfferedTool } from "../loop/toolset.ts";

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

export function matchesNoTool(glob: string, tools: OfferedTool[]): string {
  const names = new Set(tools.map(({ definition }) => `*${definition.name.split("__").at(-1)}`));
  return `"${glob}" matches no tool. ${
    tools.length ? `Names look like mcp__SERVER__TOOL. ${suggest(glob, [...names])}` : "There are none."
  }`;
}
