// The user's zod schemas, used without loading zod.
import type { JsonObject } from "./json.ts";
import { messageOf, usageError } from "./outcome.ts";

interface Issue {
  message: string;
  path?: readonly (PropertyKey | { key: PropertyKey })[];
}
type Validated<T> = { value: T; issues?: undefined } | { issues: readonly Issue[] };

/** A zod schema, seen through the Standard Schema interface so that toolloop need not load zod. */
export interface Schema<T = unknown> {
  "~standard": {
    validate(value: unknown): Validated<T> | Promise<Validated<T>>;
    jsonSchema: { input(options: { target: "draft-2020-12" }): JsonObject };
  };
}

export const isStandard = (schema: object): schema is Schema => "~standard" in schema;

export function jsonSchemaOf(schema: Schema): JsonObject {
  if (!schema?.["~standard"]?.jsonSchema) {
    throw usageError("Give a schema made with zod 4.2 or later, such as z.object({}).");
  }
  try {
    const { $schema: _, ...json } = schema["~standard"].jsonSchema.input({ target: "draft-2020-12" });
    return json;
  } catch (error) {
    throw usageError(`This zod schema has no JSON Schema: ${messageOf(error)}. Use only types that JSON has.`);
  }
}

export function describeIssues(issues: readonly Issue[]): string {
  const place = ({ path = [] }: Issue) =>
    path.map((step) => String(typeof step === "object" ? step.key : step)).join(".");
  return issues.map((issue) => [place(issue), issue.message].filter(Boolean).join(": ")).join("; ");
}
