// The environment and the working folder's .env, which supplies only the key, a base URL and what a config names.
import { statSync } from "node:fs";
import process from "node:process";
import { parseEnv } from "node:util";
import { usageError } from "../base/outcome.ts";
import { readText } from "./files.ts";
import { requireTrust, type Risk } from "./trust.ts";

export type Variables = Record<string, string | undefined>;

export const readEnvFile = (file: string): Variables => parseEnv(readText(file).replaceAll("\r\n", "\n")) as Variables;

// A Python virtual environment is often a folder of this name.
const dotEnv = (): Variables => statSync(".env", { throwIfNoEntry: false })?.isFile() ? readEnvFile(".env") : {};

/** The real environment wins. */
export const variable = (name: string): string | undefined =>
  process.env[name] || (dotEnv()[name] ?? process.env[name]);

export const findApiKey = (): string | undefined => variable("ANTHROPIC_API_KEY")?.trim() || undefined;

export function baseUrlRisk(): Risk | undefined {
  const url = dotEnv().ANTHROPIC_BASE_URL;
  return url ? { file: ".env", content: `ANTHROPIC_BASE_URL=${url}` } : undefined;
}

export function findEndpoint(given: { apiKey?: string; baseURL?: string } = {}): { apiKey: string; baseURL?: string } {
  const apiKey = given.apiKey || findApiKey();
  if (!apiKey) {
    throw usageError('No API key. Set ANTHROPIC_API_KEY, in the environment or in .env. "toolloop demo" needs none.');
  }
  if (!/^[!-~]+$/.test(apiKey)) {
    throw usageError("ANTHROPIC_API_KEY has a space or an odd character in it. Copy it again.");
  }
  const risk = given.baseURL || process.env.ANTHROPIC_BASE_URL ? undefined : baseUrlRisk();
  if (risk) requireTrust(risk);
  const baseURL = given.baseURL || variable("ANTHROPIC_BASE_URL") || undefined;
  if (baseURL && !isHttpUrl(baseURL)) {
    throw usageError("ANTHROPIC_BASE_URL must be a URL that starts with https:// or http://.");
  }
  return { apiKey, baseURL };
}

export const isHttpUrl = (text: string): boolean => /^https?:\/\//i.test(text) && URL.canParse(text);
