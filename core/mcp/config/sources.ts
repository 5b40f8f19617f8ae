// Finds and reads config files, as Claude Code, Claude Desktop, Cursor and VS Code write them.
import { findNodeAtLocation, getNodeValue } from "jsonc-parser";
import { existsSync } from "node:fs";
import { homedir } from "node:os";
import { basename, dirname, resolve, sep } from "node:path";
import process from "node:process";
import { isObject, mapStrings } from "../../base/json.ts";
import { usageError } from "../../base/outcome.ts";
import { isSecretName } from "../../base/secrets.ts";
import { variable } from "../../system/environment.ts";
import { lineAt, parseJsonc, readText } from "../../system/files.ts";
import { userFile } from "../../system/home.ts";
import { requireTrust, type Risk } from "../../system/trust.ts";
import { readEntry, type ServerConfig, splitCommand } from "./entry.ts";

export interface ConfigSources {
  mcpConfig?: string[];
  stdio?: string[];
  url?: string[];
}

const userConfigFile = (): string => userFile("config", "mcp.json");

export const folderRisk = (): Risk | undefined =>
  existsSync(".mcp.json") ? { file: ".mcp.json", content: readText(".mcp.json") } : undefined;

/** The servers of a run. Where two files name the same server, the later one wins. */
export function findServers({ mcpConfig = [], stdio = [], url = [] }: ConfigSources): ServerConfig[] {
  const files = mcpConfig.length ? mcpConfig : [userConfigFile()].filter((file) => existsSync(file));
  const configs = files.map((file) =>
    /^\s*\{/.test(file) ? parseConfig(file, "--mcp-config") : parseConfig(readText(file), file)
  );
  const risk = mcpConfig.length ? undefined : folderRisk();
  if (risk) {
    requireTrust(risk);
    configs.push(parseConfig(risk.content, risk.file));
  }
  const servers = new Map(configs.flat());
  const add = (flag: string, stem: string, entry: unknown) => {
    let name = stem;
    for (let count = 2; servers.has(name); count++) name = `${stem}${count}`;
    servers.set(name, readEntry(name, entry, () => flag));
  };
  for (const line of stdio) {
    const [command, ...args] = splitCommand(line);
    add("--stdio", nameOfCommand([command ?? "", ...args]), { command, args });
  }
  for (const address of url) add("--url", nameOfUrl(address), { url: address });
  return [...servers.values()].filter((server) => server !== undefined);
}

/** By name, with undefined for a server that is turned off. */
export function parseConfig(text: string, file: string): [string, ServerConfig | undefined][] {
  const tree = parseJsonc(text, file), document = getNodeValue(tree);
  const paths = [["mcpServers"], ["servers"], ["mcp", "servers"]].filter((path) => findNodeAtLocation(tree, path));
  if (!paths.length) throw usageError(`${file}:1: there is no "mcpServers" or "servers" object in this config.`);
  const inputs = [document.inputs ?? document.mcp?.inputs ?? []].flat().filter(isObject);
  const off = [document.disabledMcpServers, document.disabledMcpjsonServers].flat();

  return paths.flatMap((path) => {
    const place = (...steps: (string | undefined)[]) => {
      const node = findNodeAtLocation(tree, [...path, ...steps.filter((step) => step !== undefined)]);
      return `${file}:${lineAt(text, node?.offset ?? 0)}`;
    };
    const entries = getNodeValue(findNodeAtLocation(tree, path)!);
    if (!isObject(entries)) {
      throw usageError(`${place()}: "${path.at(-1)}" must be an object, with a name for each server.`);
    }
    return Object.entries(entries).map(([name, entry]): [string, ServerConfig | undefined] => {
      if (Object(entry).disabled === true || off.includes(name)) return [name, undefined];
      const secrets: string[] = [];
      const expand = (field: string) => (value: string) =>
        value.replace(/\$\{([^}]+)\}/g, (_, reference: string) => {
          const found = lookUp(reference, file, inputs);
          if (found.value === undefined) {
            throw usageError(
              `${place(name, field)}: server "${name}" needs ${found.name}. Set it in the environment or in .env.`,
            );
          }
          if (found.secret) secrets.push(found.value);
          return found.value;
        });
      const expanded = isObject(entry)
        ? Object.fromEntries(Object.entries(entry).map(([field, value]) => [field, mapStrings(value, expand(field))]))
        : entry;
      const config = readEntry(name, expanded, (field) => place(name, field));
      return [name, { ...config, secrets: [...config.secrets, ...secrets] }];
    });
  });
}

function lookUp(
  reference: string,
  file: string,
  inputs: Record<string, unknown>[],
): { name: string; value?: string; secret?: boolean } {
  const folder = dirname(resolve(file));
  const workspace = /^\.(vscode|cursor)$/.test(basename(folder)) && dirname(folder) !== homedir()
    ? dirname(folder)
    : process.cwd();
  const editor = new Map([
    ["workspaceFolder", workspace],
    ["workspaceRoot", workspace],
    ["workspaceFolderBasename", basename(workspace)],
    ["cwd", process.cwd()],
    ["userHome", homedir()],
    ["pathSeparator", sep],
    ["/", sep],
  ]);
  if (editor.has(reference)) return { name: reference, value: editor.get(reference) };

  const [, kind, id, fallback] = /^(?:(env|input):(?!-))?([^]*?)(?::-([^]*))?$/.exec(reference)!;
  const input = kind === "input" ? inputs.find((candidate) => candidate.id === id) : undefined;
  const name = kind === "input" ? id.replace(/\W/g, "_").toUpperCase() : id;
  const value = variable(name), otherwise = fallback ?? input?.default?.toString();
  return {
    name: kind === "input" ? `${name}, for the input "${id}"` : name,
    value: value || (otherwise ?? value),
    secret: isSecretName(name) || input?.password === true,
  };
}

const RUNNERS =
  /^(npx|bunx|uvx?|node|deno|bun|tsx|python[\d.]*|pipx|pnpm|dlx|docker|run|exec|toolloop|main|mcp-server)$/;

/** `npx -y @modelcontextprotocol/server-filesystem@1 .` is `filesystem`, and `npx @acme/mcp` is `acme`. */
function nameOfCommand(words: string[]): string {
  const stems = words.filter((word) => !word.startsWith("-"))
    .map((word) => basename(word.replace(/^@([^/]+)\/mcp(?=@|$)/, "$1")).replace(/(?<=.)@.*$|\.\w+$/, "")).filter((
      stem,
    ) => !RUNNERS.test(stem));
  const parts = (stems[0] ?? "").split(/[^a-z\d]+/i).filter((part) => !/^(mcp|server|index|)$/i.test(part));
  return parts.join("-") || "server";
}

/** `https://mcp.example.com/v1` is `example`. */
function nameOfUrl(url: string): string {
  const labels = URL.canParse(url) ? new URL(url).hostname.split(".") : [];
  return /^[a-z]/i.test(labels.at(-2) ?? "") ? labels.at(-2)! : "server";
}
