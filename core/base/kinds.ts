// The kinds of value that a setting, a rule or a case can have: how each is checked, and its JSON Schema.
import { isObject, isString, type JsonObject } from "./json.ts";
import { suggest } from "./text.ts";

/** What is wrong with a value, and the keys and indexes that lead to it. */
export interface Problem {
  path: (string | number)[];
  text: string;
}

export interface Kind<T> {
  schema: JsonObject;
  /** How it is written where there is only text, as on a command line. An `object` is JSON, or the name of a file. */
  form: "text" | "path" | "number" | "milliseconds" | "list" | "object";
  problemWith(value: unknown): Problem | undefined;
  /** Only carries the type. */
  type?: T;
}

export type ValuesOf<Kinds> = { [Key in keyof Kinds]?: Kinds[Key] extends Kind<infer T> ? T : never };

export function kind<T>(
  form: Kind<T>["form"],
  schema: JsonObject,
  expected: string,
  test: (value: unknown) => boolean,
): Kind<T> {
  return { form, schema, problemWith: (value) => test(value) ? undefined : { path: [], text: `must be ${expected}` } };
}

const under = (step: string | number, problem?: Problem): Problem | undefined =>
  problem && { ...problem, path: [step, ...problem.path] };

export const TEXT: Kind<string> = kind("text", { type: "string" }, "text. Put quotes around it", isString);
export const PATH: Kind<string> = { ...TEXT, form: "path" };

export const AMOUNT: Kind<number> = kind(
  "number",
  { type: "number", minimum: 0 },
  "a number, 0 or more, with no unit",
  (value) => typeof value === "number" && value >= 0,
);

export const MILLISECONDS: Kind<number> = { ...AMOUNT, form: "milliseconds" };

export const wholeNumber = (least: number): Kind<number> =>
  kind(
    "number",
    { type: "integer", minimum: least },
    `a whole number, ${least} or more`,
    (value) => (Number.isInteger(value) || value === Infinity) && value as number >= least,
  );

export const oneOf = <const T extends string>(...choices: T[]): Kind<T> =>
  kind("text", { enum: choices }, `one of: ${choices.join(", ")}`, (value) => choices.includes(value as T));

export const objectOrFile = <T = JsonObject>(): Kind<T | string> =>
  kind(
    "object",
    { type: ["object", "string"] },
    "an object, or the name of a JSON file",
    (value) => isString(value) || typeof value === "object" && value !== null && !Array.isArray(value),
  );

export function listOf<T>(item: Kind<T>): Kind<T[]> {
  return {
    form: "list",
    schema: { type: "array", items: item.schema },
    problemWith(value) {
      if (!Array.isArray(value)) {
        return { path: [], text: "must be a list. Start each item on a line of its own, with a dash" };
      }
      return value.map((one, at) => under(at, item.problemWith(one))).find(Boolean);
    },
  };
}

/** An object with only these keys, each optional. `whole` looks at how they go together. */
export function recordOf<Kinds extends Record<string, Kind<unknown>>>(
  kinds: Kinds,
  whole?: (value: ValuesOf<Kinds>) => string | undefined,
): Kind<ValuesOf<Kinds>> {
  const properties = Object.fromEntries(Object.entries(kinds).map(([key, { schema }]) => [key, schema]));
  return {
    form: "object",
    schema: { type: "object", properties, additionalProperties: false },
    problemWith(value) {
      if (!isObject(value)) {
        return { path: [], text: `must have keys and values, such as "${Object.keys(kinds)[0]}: …"` };
      }
      for (const [key, item] of Object.entries(value)) {
        if (!Object.hasOwn(kinds, key)) {
          return { path: [key], text: `is not a known key. ${suggest(key, Object.keys(kinds))}` };
        }
        const problem = item === undefined ? undefined : kinds[key].problemWith(item);
        if (problem) return under(key, problem);
      }
      const text = whole?.(value as ValuesOf<Kinds>);
      return text === undefined ? undefined : { path: [], text };
    },
  };
}

export function describeProblem({ path, text }: Problem): string {
  const [parent, last] = [path.at(-2), path.at(-1)];
  const subject = typeof last === "number"
    ? `Item ${last + 1}${isString(parent) ? ` of "${parent}"` : ""}`
    : last
    ? `"${last}"`
    : "This";
  return `${subject} ${text}${/[.?]$/.test(text) ? "" : "."}`;
}
