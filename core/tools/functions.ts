// Tools that are functions in code.
import { unlessAborted } from "../base/abort.ts";
import { textBlock } from "../base/content.ts";
import type { JsonObject } from "../base/json.ts";
import { messageOf, usageError } from "../base/outcome.ts";
import type { CallContext, OfferedTool, ToolOutput, ToolSource } from "../loop/toolset.ts";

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

export interface ToolOptions<Input> {
  name: string;
  description: string;
  /** A zod object. Claude gets it as JSON Schema, and `run` gets only input that passes it. */
  input: Schema<Input>;
  /** Reads run side by side and need no approval. Anything else is treated as a write. */
  readOnly?: boolean;
  /** A string goes to Claude as it is, any other value as JSON, and a thrown error as an error result. */
  run(input: Input, context: CallContext): unknown;
}

export interface FunctionTool extends OfferedTool {
  call(input: JsonObject, context: CallContext): Promise<ToolOutput>;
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

export const failedOutput = (text: string, status: "error" | "unknown" = "error"): ToolOutput => (
  { status, content: [textBlock(text.trim() || "The tool failed, and gave no reason.")] }
);

/** Makes a function into a tool that Claude can call. */
export function tool<Input>({ name, description, input, readOnly = false, run }: ToolOptions<Input>): FunctionTool {
  if (!/^[\w-]{1,64}$/.test(name)) throw usageError(`The tool name "${name}" must be 1 to 64 letters, digits, _ or -.`);
  const schema = jsonSchemaOf(input);
  if (schema.type !== "object" || schema.allOf) throw usageError(`The input of ${name} must be a z.object(…).`);
  const illegal = Object.keys(schema.properties ?? {}).find((key) => !/^[\w.-]{1,64}$/.test(key));
  if (illegal !== undefined) {
    throw usageError(`The input key "${illegal}" of ${name} must be 1 to 64 letters, digits, _ . or -.`);
  }
  return {
    definition: { name, description, input_schema: { ...schema, type: "object" } },
    readOnly,
    async call(given, context) {
      try {
        // A copy, because the history holds the original and must never change.
        const checked = await input["~standard"].validate(structuredClone(given));
        if (checked.issues) return failedOutput(`Invalid input: ${describeIssues(checked.issues)}`);
        if (context.signal.aborted) return failedOutput("Not run: the run was stopped.");
        return outputFrom(await unlessAborted(run(checked.value, context), context.signal));
      } catch (error) {
        return context.signal.aborted
          ? failedOutput("The call was cancelled.", "unknown")
          : failedOutput(messageOf(error));
      }
    },
  };
}

/** The tool has run, so a value that cannot be serialised must not look like a failure that is worth a retry. */
function outputFrom(value: unknown): ToolOutput {
  const plain = (_: string, item: unknown) =>
    typeof item === "bigint" ? String(item) : item instanceof Map || item instanceof Set ? [...item] : item;
  let text: string | undefined;
  try {
    text = typeof value === "string" ? value : JSON.stringify(value, plain);
  } catch (error) {
    text = `The tool ran, but its result is not JSON: ${messageOf(error)}`;
  }
  return { status: "ok", content: text?.trim() ? [textBlock(text)] : [] };
}

export function functionSource(functions: FunctionTool[]): ToolSource {
  const toolset = { tools: functions.map(({ definition, readOnly }) => ({ definition, readOnly })) };
  const byName = new Map(functions.map((entry) => [entry.definition.name, entry]));
  return {
    list: () => Promise.resolve(toolset),
    call: (name, input, context) => byName.get(name)!.call(input, context),
  };
}
