export type JsonObject = Record<string, unknown>;

export const isObject = (value: unknown): value is JsonObject =>
  typeof value === "object" && value !== null && !Array.isArray(value);

export const isString = (value: unknown): value is string => typeof value === "string";

/** The fields of a value that came from outside. Anything but an object has none. */
export const fieldsOf = (value: unknown): JsonObject => isObject(value) ? value : {};

/** Undefined for text that is not JSON. */
export function parseJson(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}

export const sameJson = (a: unknown, b: unknown): boolean => a === b || JSON.stringify(a) === JSON.stringify(b);

/** A copy of a JSON value, with `change` applied to each text in it. */
export function mapStrings<T>(value: T, change: (text: string) => string): T {
  if (typeof value === "string") return change(value) as T;
  if (Array.isArray(value)) return value.map((item) => mapStrings(item, change)) as T;
  if (!isObject(value)) return value;
  return Object.fromEntries(Object.entries(value).map(([key, item]) => [key, mapStrings(item, change)])) as T;
}

/** Without the keys that are undefined, so that spreading it overrides only what was given. */
export const defined = <T extends object>(value: T): Partial<T> =>
  Object.fromEntries(Object.entries(value).filter(([, item]) => item !== undefined)) as Partial<T>;

/** A string or a number. */
const TOKEN = /"[^"\\]*(?:\\.[^"\\]*)*"|[-\d.eE+]+/g;

const isInexact = (token: string): boolean => /^-?\d{16,}$/.test(token) && String(Number(token)) !== token;

/** An id such as 12345678901234567890 would come out of this JSON as another number. */
export const losesDigits = (json: string): boolean => withExactIntegers(json) !== json;

/** The same JSON, with each integer that would lose digits as text. */
export function withExactIntegers(json: string): string {
  if (!/\d{16}/.test(json)) return json;
  return json.replace(TOKEN, (token) => isInexact(token) ? `"${token}"` : token);
}
