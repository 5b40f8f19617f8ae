// Masks known secrets in text, however another program has spelled them.
import { namesCredential, type Secret } from "./credentials.ts";
import type { JsonObject } from "./json.ts";
import { escapeRegExp } from "./text.ts";

export const MASK = "[secret]";

/** Copies a JSON value with each secret masked, and with no lone surrogate, which the API refuses. */
export type Scrub = <T>(value: T) => T;

const ENTITIES: Record<string, string> = { "&": "amp", "<": "lt", ">": "gt", '"': "quot", "'": "apos" };

const eitherCase = (hex: string): string => hex.replace(/[a-f]/gi, (d) => `[${d.toLowerCase()}${d.toUpperCase()}]`);

/** A character as itself, or escaped as in JSON, a shell, Python, a URL or HTML. */
function spellingsOf(character: string): string {
  if (/[a-z\d]/i.test(character)) return character;
  const hex = (code: number, digits: number) => eitherCase(code.toString(16).padStart(digits, "0"));
  const code = character.codePointAt(0)!;
  const forms = [
    `\\\\{0,7}${escapeRegExp(character)}`,
    character.split("").map((unit) => `\\\\{1,4}u${hex(unit.charCodeAt(0), 4)}`).join(""),
    [...new TextEncoder().encode(character)].map((byte) => `(?:%|%25|\\\\{1,4}x)${hex(byte, 2)}`).join(""),
    `&#(?:0*${code}|x0*${hex(code, 1)});`,
    ...ENTITIES[character] ? [`&${ENTITIES[character]};`] : [],
    ...character === " " ? ["\\+"] : [],
  ];
  return `(?:${forms.join("|")})`;
}

function patternOf(secrets: Secret[]): RegExp | undefined {
  // Longest first, as one secret may contain another.
  const values = [...new Set(secrets.map(({ value }) => value))].sort((a, b) => b.length - a.length);
  return values.length
    ? new RegExp(values.map((value) => [...value].map(spellingsOf).join("")).join("|"), "g")
    : undefined;
}

/** Whether the text around a value presents it as a password or a token. */
function standsAsCredential(before: string, after: string): boolean {
  if (/^[\w-]/.test(after)) return false;
  if (before.endsWith(":") && after.startsWith("@")) return true;
  if (/\b(Bearer|Basic) $/.test(before)) return true;
  const [, key, flag] = /([\w.-]+)\\*["']? ?[:=] ?\\*["'{]?$|--([\w-]+) ["']?$/.exec(before) ?? [];
  return namesCredential(key ?? flag ?? "");
}

export function scrubber(secrets: readonly Secret[]): Scrub {
  const anywhere = patternOf(secrets.filter(({ ordinary }) => !ordinary));
  const shortest = secrets.reduce((least, { value }) => Math.min(least, value.length), Infinity);
  const inPlace = patternOf(secrets.filter(({ ordinary }) => ordinary));

  function clean(given: string, key: string): string {
    const text = anywhere && given.length >= shortest ? given.replace(anywhere, MASK) : given;
    if (!inPlace) return text.toWellFormed();
    return text.replace(inPlace, (found: string, at: number) => {
      const before = at ? text.slice(Math.max(0, at - 80), at) : `${key}=`;
      return standsAsCredential(before, text.charAt(at + found.length)) ? MASK : found;
    }).toWellFormed();
  }

  function walk(value: unknown, key = ""): unknown {
    if (typeof value === "string") return clean(value, key);
    if (typeof value !== "object" || value === null) return value;
    if (Array.isArray(value)) return value.map((item) => walk(item));
    const copy: JsonObject = { ...value };
    const names = Object.keys(copy);
    for (const name of names) copy[name] = walk(copy[name], name);
    if (names.every((name) => clean(name, "") === name)) return copy;
    return Object.fromEntries(names.map((name) => [clean(name, ""), copy[name]]));
  }
  return <T>(value: T) => walk(value) as T;
}

/** Only mends lone surrogates. */
export const wellFormed: Scrub = scrubber([]);

/** The secrets known so far. More can be learned, as when a token is refreshed. */
export class Secrets {
  readonly all: Secret[] = [];
  #scrub?: Scrub;

  constructor(secrets: Secret[] = []) {
    this.learn(secrets);
  }

  readonly learn = (secrets: readonly Secret[]): void => {
    for (const secret of secrets) {
      if (this.all.some(({ value, ordinary }) => value === secret.value && ordinary === secret.ordinary)) continue;
      this.all.push(secret);
      this.#scrub = undefined;
    }
  };

  readonly scrub: Scrub = (value) => (this.#scrub ??= scrubber(this.all))(value);
}

/** Base64 is left alone: a mask in it would only damage the image. */
export const scrubBlocks = <T extends { type: string; source?: { type: string } }>(blocks: T[], scrub: Scrub): T[] =>
  blocks.map((block) => block.source?.type === "base64" ? block : scrub(block));
