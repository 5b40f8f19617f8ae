// Finds the credentials in a config, a header or a command line.
import { Buffer } from "node:buffer";
import { unescape } from "node:querystring";
import { isObject, isString, parseJson } from "./json.ts";

export interface Secret {
  value: string;
  /** It could be ordinary text too, such as the password "postgres", so it is masked only where it stands as one. */
  ordinary: boolean;
}

/** What a value's name says: that it is a credential, or only that it may be, as PARTITION_KEY does. */
type Naming = "credential" | "perhaps" | "other";

const CREDENTIAL_NAME =
  /passw|passphrase|secret|token(?!s|i[sz]er)|authorization|(api|access|private|account).?key|(\b|_)(auth|pat|pass|pwd|jwt)$/i;
const PERHAPS_NAME = /key|credential|cookie|session|auth|bearer|signature|^sig$|^code$/i;
const HARMLESS_NAME = /[_.-](url|uri|file|path|dir|name|type|id|version|mode|method|endpoint|host|ttl|expiry)$/i;

const KNOWN_TOKEN =
  /\b(sk-[\w-]{20,}|gh[pousr]_\w{20,}|github_pat_\w{20,}|glpat-[\w-]{20,}|xox[a-z]-[\w-]{20,}|[sr]k_(live|test)_\w{16,}|eyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]+)/g;
const SCHEME = /\b(Bearer|Basic|Token) +([^\s"',;]+)/gi;
const USER_INFO = /(?:\/\/|^)([^\s/:@"']*)(?::(?!\/\/)([^\s"']+))?@(?=[\w[(/-][^\s@"']*(?:[\s"']|$))/g;
const PAIRS = [
  /([\w.-]+) ?= ?(?:"([^"]*)"|'([^']*)'|\{([^}]*)\}|([^&;,\s"']+))/g,
  /[?&;,]([\w.-]+)=([^&;,\s"']+)/g,
  /^([\w.-]+)(?:: ?|=)(?!\/\/)(.+)/gm,
  /["']([\w.-]+)["'] ?: ?["']([^"']+)/g,
  /(?:^|\s)--?([\w-]+) +(?:"([^"]*)"|'([^']*)'|([^\s-]\S*))/g,
];

export const namesCredential = (name: string): boolean => CREDENTIAL_NAME.test(name) && !HARMLESS_NAME.test(name);

function namingOf(name: string): Naming {
  if (namesCredential(name)) return "credential";
  return PERHAPS_NAME.test(name) && !HARMLESS_NAME.test(name) ? "perhaps" : "other";
}

export const isSecretName = (name: string): boolean => namingOf(name) !== "other";

const isWord = (text: string): boolean =>
  /^([a-z]{1,19}|[A-Z]{1,19}|[a-z]{0,12}([A-Z][a-z]{2,12})+|\d{1,11})$/.test(text);

/** A run of letters and digits that no person would write as a name. */
const looksRandom = (text: string): boolean =>
  text.split(/[\W_]/).some((run) => run.length >= 12 && !isWord(run.replace(/(?<=\D)\d{1,4}$/, "")));

function judged(value: string, naming: Naming): Secret[] {
  const isPath = /^([~.]{0,2}\/|[A-Z]:\\)[^+=]*[/\\.]/.test(value) && !looksRandom(value);
  if (naming === "other" || value.length < 3 || isPath || /^(true|false|none|null)$/i.test(value)) return [];
  if (naming === "perhaps") return looksRandom(value) ? [{ value, ordinary: false }] : [];
  const words = value.split(/[\s_.-]/);
  return [{ value, ordinary: value.length < 8 || words.length <= 2 && words.every(isWord) }];
}

const base64 = (text: string): string => Buffer.from(text).toString("base64").replace(/=+$/, "");

function* inScheme(scheme: string, token: string, naming: Naming): Generator<Secret> {
  yield* judged(token, naming === "other" ? "perhaps" : "credential");
  const decoded = /^basic$/i.test(scheme) ? Buffer.from(token, "base64").toString() : "";
  if (/^[ -~]*:[ -~]*$/.test(decoded)) yield* inUserInfo(decoded.split(":")[0], decoded.replace(/^.*?:/, ""));
}

function* inUserInfo(user: string, password = ""): Generator<Secret> {
  yield* judged(user, "perhaps");
  for (const form of new Set([password, unescape(password)])) yield* judged(form, "credential");
  if (password || looksRandom(user)) yield* judged(base64(`${unescape(user)}:${unescape(password)}`), "perhaps");
}

function* inWhole(text: string, naming: Naming): Generator<Secret> {
  const [, scheme, token] = /^(Bearer|Basic|Token) +(\S+)$/i.exec(text) ?? [];
  if (scheme) return yield* inScheme(scheme, token, naming);
  for (const form of new Set([text, unescape(text)])) yield* judged(form, naming);
}

function* inText(text: string, name: string, naming: Naming): Generator<Secret> {
  const nested = /^\s*[{[]/.test(text) ? parseJson(text) : undefined;
  if (nested) return yield* credentialsIn(nested);
  const lines = text.split(/\r?\n|\\n/);
  // A key of many lines may be printed a line at a time.
  if (lines.length > 1 && (naming !== "other" || text.includes("PRIVATE KEY-----"))) {
    yield* lines.flatMap((line) => judged(line.trim(), "perhaps"));
  } else yield* inWhole(text.trim(), naming);

  for (const [token] of text.matchAll(KNOWN_TOKEN)) yield { value: token, ordinary: false };
  for (const [, scheme, token] of text.matchAll(SCHEME)) yield* inScheme(scheme, token, naming);
  for (const [, user, password] of text.matchAll(USER_INFO)) yield* inUserInfo(user, password);
  const isCookie = /cookie/i.test(name) || /\bcookie:/i.test(text);
  for (const [, key, ...values] of PAIRS.flatMap((pattern) => [...text.matchAll(pattern)])) {
    yield* inWhole(values.find(isString)!.trim(), isCookie && !isSecretName(key) ? "perhaps" : namingOf(key));
  }
  // A webhook's or a hosted server's address often holds its token as one step of the path.
  if (name === "url" || /hook|^onWait$/i.test(name)) {
    const steps = text.split(/[?#]/)[0].split("/").slice(3);
    yield* steps.filter((step) => /[A-Z]/.test(step)).flatMap((step) => judged(step, "perhaps"));
  }
}

/** `name` is what the value is called, which may say that it is a credential. */
export function credentialsIn(value: unknown, name = ""): Secret[] {
  if (isString(value)) return [...inText(value, name, namingOf(name))];
  if (isObject(value)) return Object.entries(value).flatMap(([key, item]) => credentialsIn(item, key));
  if (!Array.isArray(value)) return [];
  return value.flatMap((word, at) => credentialsIn(word, /^--?([\w-]+)$/.exec(String(value[at - 1]))?.[1] ?? name));
}

/** Gateways call their headers what they like, so any of them may hold a credential. */
export function credentialsInHeaders(headers: Record<string, string>): Secret[] {
  return Object.entries(headers).flatMap(([name, value]) =>
    credentialsIn(value, isSecretName(name) || HARMLESS_NAME.test(name) ? name : "key")
  );
}
