// Servers' lists as the tools that Claude is offered, each with the way back to its server.
import { isObject, type JsonObject } from "../base/json.ts";
import { scrub } from "../base/secrets.ts";
import { clip } from "../base/text.ts";
import type { OfferedTool, Toolset } from "../loop/toolset.ts";
import { globTest } from "../rules/globs.ts";
import { convertInput } from "./repair/input.ts";
import { fullName, legalNames } from "./repair/names.ts";
import { Unrepairable } from "./repair/schema.ts";
import { resourceTools } from "./resources.ts";
import type { Listing, Request, Server } from "./supervisor.ts";

const MAX_INSTRUCTIONS = 4000;

export interface Route {
  server: Server;
  request(input: JsonObject): Request;
}

export interface Catalogue {
  toolset: Toolset;
  routes: Map<string, Route>;
  /** One for each tool that was left out. */
  warnings: string[];
}

/** A tool in MCP's own form, and how to call it. */
export interface Candidate {
  tool: JsonObject & { name: string };
  request: Route["request"];
}

const isText = (value: unknown): value is string => typeof value === "string" && value.trim() !== "";

function candidatesOf({ tools, hasResources }: Listing, leaveOut: (tool: string, why: string) => void): Candidate[] {
  const byName = new Map<string, Candidate>();
  for (const tool of tools) {
    if (!isObject(tool) || typeof tool.name !== "string" || !tool.name) {
      leaveOut(clip(JSON.stringify(tool), 60), "it has no name");
    } else if (Object(tool.execution).taskSupport === "required") {
      leaveOut(tool.name, "execution.taskSupport needs the tasks of 2025-11-25");
    } else if (!byName.has(tool.name)) {
      const { name } = tool;
      byName.set(name, {
        tool: { ...tool, name },
        request: (input) => (connection, options) => connection.callTool(name, input, options),
      });
    }
  }
  // Some servers list their tools in another order each time, which would spoil the prompt cache.
  const own = [...byName.keys()].sort().map((name) => byName.get(name)!);
  return [...own, ...hasResources ? resourceTools.filter(({ tool }) => !byName.has(tool.name)) : []];
}

export function catalogueOf(listings: [Server, Listing][], secrets: string[]): Catalogue {
  const warnings: string[] = [];
  const usable = listings.flatMap(([server, listing]) => {
    const leaveOut = (tool: string, why: string) =>
      warnings.push(`Server "${server.config.name}": the tool ${tool} is left out: ${why}.`);
    const { readOnly } = server.config, listedAsRead = globTest(Array.isArray(readOnly) ? readOnly : []);
    return candidatesOf(listing, leaveOut).flatMap(({ tool, request }) => {
      const hinted = Object(tool.annotations).readOnlyHint === true || listedAsRead(tool.name);
      try {
        return [{
          server,
          tool,
          request,
          input: convertInput(tool.inputSchema),
          readOnly: typeof readOnly === "boolean" ? readOnly : hinted,
        }];
      } catch (error) {
        if (error instanceof Unrepairable) leaveOut(tool.name, error.message);
        else if (error instanceof RangeError) leaveOut(tool.name, "inputSchema is nested too deeply");
        else throw error;
        return [];
      }
    });
  });

  const names = legalNames(usable.map(({ server, tool }) => ({ server: server.config.name, name: tool.name })));
  const routes = new Map<string, Route>();
  const tools = usable.map(({ server, tool, request, input, readOnly }, at): OfferedTool => {
    const name = names[at], original = fullName(server.config.name, tool.name).toWellFormed();
    const description = [tool.description, tool.title].find(isText);
    const repairs = [...name === original ? [] : [`name: ${original} became ${name}`], ...input.repairs];
    routes.set(name, { server, request: (given) => request(input.restore(given)) });
    return {
      definition: { name, ...scrub({ description, input_schema: input.schema }, secrets) },
      readOnly,
      server: server.config.name,
      originalName: name === original ? undefined : original,
      repairs: repairs.length ? scrub(repairs, secrets) : undefined,
    };
  });

  const instructions = listings.flatMap(([{ config }, listing]) => {
    const text = clip(scrub(listing.instructions?.trim() ?? "", secrets), MAX_INSTRUCTIONS);
    return text ? [`The MCP server "${config.name}" says this about its tools:\n${text}`] : [];
  });
  return { toolset: { tools, instructions: instructions.join("\n\n") || undefined }, routes, warnings };
}
