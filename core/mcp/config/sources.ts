// Finds and reads config files, as Claude Code, Claude Desktop, Cursor and VS Code write them.
import { findNodeAtLocation, getNodeValue, type Node } from "jsonc-parser";
import { existsSync } from "node:fs";
import { basename, dirname } from "node:path";
import process from "node:process";
import type { Secret } from "../../base/credentials.ts";
import { fieldsOf, isObject, isString, type JsonObject } from "../../base/json.ts";
import { usageError } from "../../base/outcome.ts";
import { lineAt, parseJsonc, readText, withHome } from "../../system/files.ts";
import { userFile } from "../../system/home.ts";
import { requireTrust, type Risk } from "../../system/trust.ts";
import { isTurnedOff, readEntry, type ServerConfig, splitCommand } from "./entry.ts";
import { expand } from "./variables.ts";

export interface ConfigSources {
  mcpConfig?: string[];
  stdio?: string[];
  url?: string[];
  /** Variables for each of `stdio`, and headers for each of `url`. */
  env?: Record<string, string>;
  headers?: Record<string, string>;
}

/** By name, with undefined for a server that is turned off. */
export type NamedConfigs = [name: string, config: ServerConfig | undefined][];

export const folderRisk = (): Risk | undefined =>
  existsSync(".mcp.json") ? { file: ".mcp.json", content: readText(".mcp.json") } : undefined;

/** The user's own config and the working folder's, which are read when no other is named. */
function usualConfigs(): NamedConfigs {
  const own = userFile("config", "mcp.json");
  const risk = folderRisk();
  if (risk) requireTrust(risk);
  return [...existsSync(own) ? readConfig(own) : [], ...risk ? parseConfig(risk.content, risk.file) : []];
}

/** `given` is a file, or the JSON itself. */
export const readConfig = (given: string, folder?: string): NamedConfigs =>
  /^\s*\{/.test(given)
    ? parseConfig(given, "the inline config")
    : parseConfig(readText(withHome(given)), given, folder);

/** Where two configs name the same server, the later one wins. */
export const enabledIn = (configs: NamedConfigs): ServerConfig[] =>
  [...new Map(configs).values()].filter((config) => config !== undefined);

/** The servers of a run. With `known`, those of an agent file, no config is read unless it is named. */
export function findServers(
  { mcpConfig, stdio = [], url = [], env, headers }: ConfigSources,
  known?: ServerConfig[],
): ServerConfig[] {
  const named = mcpConfig?.flatMap((file) => readConfig(file)) ?? (known ? [] : usualConfigs());
  const servers = new Map([...known?.map((config) => [config.name, config] as const) ?? [], ...named]);
  const add = (source: string, stem: string, entry: unknown) => {
    let name = stem;
    for (let count = 2; servers.has(name); count++) name = `${stem}${count}`;
    servers.set(name, { ...readEntry(name, entry, () => source), isNameGuessed: true });
  };
  for (const line of stdio) {
    const [command, ...args] = splitCommand(line);
    add("The command line", nameOfCommand([command ?? "", ...args]), { command, args, env });
  }
  for (const address of url) add("The command line", nameOfUrl(address), { url: address, headers });
  return enabledIn([...servers]);
}

/** Where ~/.claude.json keeps the settings of the project that this folder is in. */
function projectPath(document: JsonObject): string[] | undefined {
  for (let folder = process.cwd();; folder = dirname(folder)) {
    const name = [folder, folder.replaceAll("\\", "/")].find((key) => key in fieldsOf(document.projects));
    if (name) return ["projects", name];
    if (folder === dirname(folder)) return undefined;
  }
}

function serverPaths(tree: Node, document: JsonObject, project: string[] | undefined, file: string): string[][] {
  const usual = [["mcpServers"], ["servers"], ["mcp", "servers"], ...project ? [[...project, "mcpServers"]] : []];
  const paths = usual.filter((path) => findNodeAtLocation(tree, path));
  if (paths.length || document.projects) return paths;
  const isEntry = (value: unknown) => ["command", "url", "serverUrl", "httpUrl"].some((key) => key in fieldsOf(value));
  if (Object.values(document).some(isEntry)) return [[]];
  throw usageError(`${file}:1: there is no "mcpServers" or "servers" object in this config.`);
}

export function parseConfig(text: string, file: string, folder?: string): NamedConfigs {
  const tree = parseJsonc(text, file);
  const document = fieldsOf(getNodeValue(tree));
  const valueAt = (path: string[]): unknown => path.reduce((node: unknown, key) => fieldsOf(node)[key], document);
  const project = projectPath(document);
  const inputs = [document.inputs ?? valueAt(["mcp", "inputs"])].flat().filter(isObject);
  const off = [[], project ?? []].flatMap((
    path,
  ) => [[...path, "disabledMcpServers"], [...path, "disabledMcpjsonServers"]])
    .flatMap(valueAt).filter(isString);

  const configs = serverPaths(tree, document, project, file).flatMap((path) => {
    const place = (...steps: string[]) =>
      `${file}:${lineAt(text, findNodeAtLocation(tree, [...path, ...steps])?.offset ?? 0)}`;
    const entries = valueAt(path);
    if (!isObject(entries)) {
      throw usageError(`${place()}: "${path.at(-1)}" must be an object, with a name for each server.`);
    }
    const wanted = Object.entries(entries).filter(([name]) => !off.includes(name) && name !== "$schema");
    return readEntries(Object.fromEntries(wanted), { file, inputs, place, folder });
  });
  return [...configs, ...off.map((name): NamedConfigs[number] => [name, undefined])];
}

interface EntrySource {
  file: string;
  inputs?: JsonObject[];
  folder?: string;
  place(...steps: string[]): string;
}

/** Entries as a file has them, with their ${…} still to be filled. */
export function readEntries(entries: JsonObject, { file, inputs, folder, place }: EntrySource): NamedConfigs {
  return Object.entries(entries).map(([name, entry]) => {
    if (isTurnedOff(entry)) return [name, undefined];
    const secrets: Secret[] = [];
    const expandField = (field: string, own?: JsonObject) => {
      const missing = (what: string) =>
        usageError(`${place(name, field)}: server "${name}" needs ${what}. Set it in the environment or in .env.`);
      return expand(fieldsOf(entry)[field], { file, inputs, own, missing, secrets });
    };
    const env = expandField("env");
    const fields = Object.keys(fieldsOf(entry)).map((
      field,
    ) => [field, field === "env" ? env : expandField(field, fieldsOf(env))]);
    const where = (field?: string) => field ? place(name, field) : place(name);
    const config = readEntry(name, isObject(entry) ? Object.fromEntries(fields) : entry, where, folder);
    return [name, { ...config, secrets: [...config.secrets, ...secrets] }];
  });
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
