// The environment and the working folder's .env, which supplies only the way to Claude and what a config names.
import { statSync } from "node:fs";
import process from "node:process";
import { parseEnv } from "node:util";
import { readText } from "./files.ts";
import type { Risk } from "./trust.ts";

export type Variables = Record<string, string | undefined>;

export const readEnvFile = (file: string): Variables => parseEnv(readText(file).replaceAll("\r\n", "\n")) as Variables;

// A Python virtual environment is often a folder of this name.
const dotEnv = (): Variables => statSync(".env", { throwIfNoEntry: false })?.isFile() ? readEnvFile(".env") : {};

/** The real environment wins. */
export const variable = (name: string): string | undefined =>
  process.env[name] || (dotEnv()[name] ?? process.env[name]);

/** The keys to Claude that are set, none of which a server or a hook may get. */
export const claudeKeys = (): string[] =>
  ["ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"].flatMap((name) => variable(name)?.trim() || []);

export function baseUrlRisk(): Risk | undefined {
  const url = dotEnv().ANTHROPIC_BASE_URL;
  return url ? { file: ".env", content: `ANTHROPIC_BASE_URL=${url}` } : undefined;
}
