// Structured output: what the API is asked to enforce, and the check of the answer against the whole schema.
import { transformJSONSchema } from "@anthropic-ai/sdk/lib/transform-json-schema";
import type { JsonObject } from "../base/json.ts";
import { messageOf, usageError } from "../base/outcome.ts";
import { describeIssues, isStandard, jsonSchemaOf, type Schema } from "../base/standard_schema.ts";
import type { Output } from "./events.ts";

export type Check = (
  answer: string,
) => { value: unknown; problem?: undefined } | { value?: undefined; problem: string };

const outputs = new WeakMap<object, Output>();

export function outputOf(given: Schema | JsonObject): Output {
  if (!outputs.has(given)) {
    const schema = isStandard(given) ? jsonSchemaOf(given) : given;
    outputs.set(given, { schema, format: enforceable(schema) });
  }
  return outputs.get(given)!;
}

/** The API closes every object and knows only simple references. Where that would change the meaning, it gets none. */
function enforceable(schema: JsonObject): JsonObject | undefined {
  let faithful = true;
  JSON.stringify(schema, (key, value) => {
    if (key === "$ref" && !/^#\/\$defs\/[^/]+$/.test(value)) faithful = false;
    if (key === "patternProperties" || key === "prefixItems" || key === "allOf") faithful = false;
    if (key === "additionalProperties" && value !== false) faithful = false;
    if ([value?.type].flat().includes("object") && (!value.properties || value.anyOf || value.oneOf)) faithful = false;
    if (value?.properties && Array.isArray(value.required)) {
      faithful &&= value.required.every((name: string) => name in value.properties);
    }
    return value;
  });
  try {
    return faithful ? transformJSONSchema(schema) : undefined;
  } catch {
    return undefined; // a part with no type
  }
}

export async function validatorOf(schema: Schema | JsonObject): Promise<(value: unknown) => ReturnType<Check>> {
  if (isStandard(schema)) {
    return (value) => {
      const result = schema["~standard"].validate(value);
      if (result instanceof Promise) throw usageError("An output schema cannot have asynchronous checks.");
      return result.issues ? { problem: describeIssues(result.issues) } : result;
    };
  }
  const { AjvJsonSchemaValidator } = await import("@modelcontextprotocol/client/validators/ajv");
  try {
    const validate = new AjvJsonSchemaValidator().getValidator(schema);
    return (value) => {
      const { valid, errorMessage } = validate(value);
      return valid ? { value } : { problem: errorMessage! };
    };
  } catch (error) {
    throw usageError(`The JSON Schema is not valid: ${messageOf(error)}`);
  }
}

export const unfenced = (answer: string): string => answer.trim().replace(/^```(?:json)?\n([^]*)```$/, "$1");

async function compile(schema: Schema | JsonObject): Promise<Check> {
  const validate = await validatorOf(schema);
  return (answer) => {
    let value: unknown;
    try {
      value = JSON.parse(unfenced(answer));
    } catch (error) {
      return { problem: `it is not JSON (${messageOf(error)})` };
    }
    return validate(value);
  };
}

const checks = new WeakMap<object, Promise<Check>>();

/** Compiled once for each schema, because a batch uses one for thousands of rows. */
export function checkOf(schema: Schema | JsonObject): Promise<Check> {
  if (!checks.has(schema)) checks.set(schema, compile(schema));
  return checks.get(schema)!;
}
