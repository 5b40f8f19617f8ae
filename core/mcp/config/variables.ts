// The ${…} in a config, in the spellings of Claude Code, Cursor and VS Code.
import { homedir } from "node:os";
import { basename, dirname, resolve, sep } from "node:path";
import process from "node:process";
import { credentialsIn, type Secret } from "../../base/credentials.ts";
import { type JsonObject, mapStrings } from "../../base/json.ts";
import { variable } from "../../system/environment.ts";

export interface Scope {
  file: string;
  /** VS Code's declared inputs. */
  inputs?: JsonObject[];
  /** Variables that come before the environment. */
  own?: JsonObject;
  /** Makes the error for a variable that is not set. */
  missing(name: string): Error;
  /** Gains the credentials among the values. */
  secrets: Secret[];
}

export function expand<T>(value: T, scope: Scope): T {
  return mapStrings(
    value,
    (text) =>
      text.replace(
        /\$\{([^}]+)\}/g,
        (_, reference: string) => editorValue(reference, scope.file) ?? lookUp(reference, scope),
      ),
  );
}

function editorValue(reference: string, file: string): string | undefined {
  const folder = dirname(resolve(file));
  const inEditorFolder = /^\.(vscode|cursor)$/.test(basename(folder)) && dirname(folder) !== homedir();
  const workspace = inEditorFolder ? dirname(folder) : process.cwd();
  return new Map([
    ["workspaceFolder", workspace],
    ["workspaceRoot", workspace],
    ["workspaceFolderBasename", basename(workspace)],
    ["cwd", process.cwd()],
    ["userHome", homedir()],
    ["pathSeparator", sep],
    ["/", sep],
  ]).get(reference);
}

function lookUp(reference: string, { inputs = [], own = {}, missing, secrets }: Scope): string {
  const [, kind, id, fallback] = /^(?:(env|input):(?!-))?([^]*?)(?::-([^]*))?$/.exec(reference)!;
  const input = kind === "input" ? inputs.find((candidate) => candidate.id === id) : undefined;
  const name = kind === "input" ? id.replace(/\W/g, "_").toUpperCase() : id;
  const set = Object.hasOwn(own, name) ? own[name]?.toString() : variable(name);
  const value = set || (fallback ?? input?.default?.toString() ?? set);
  if (value === undefined) throw missing(kind === "input" ? `${name}, for the input "${id}"` : name);
  secrets.push(...credentialsIn(value, input?.password === true ? "password" : name));
  return value;
}
