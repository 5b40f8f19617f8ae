// Tools that are functions in code.
import { unlessAborted } from "../base/abort.ts";
import { isBlock, textBlock } from "../base/content.ts";
import type { JsonObject } from "../base/json.ts";
import { messageOf, usageError } from "../base/outcome.ts";
import { describeIssues, jsonSchemaOf, type Schema } from "../base/standard_schema.ts";
import { type CallContext, failedOutput, type OfferedTool, type ToolOutput, type ToolSource } from "../loop/toolset.ts";

export interface ToolOptions<Input> {
  name: string;
  description: string;
  /** A zod object. Claude gets it as JSON Schema, and `run` gets only input that passes it. */
  input: Schema<Input>;
  /** Reads run side by side and need no approval. Anything else is treated as a write. */
  readOnly?: boolean;
  /** Text and content blocks go to Claude as they are, any other value as JSON, and a throw as an error. */
  run(input: Input, context: CallContext): unknown;
}

export interface FunctionTool extends OfferedTool {
  call(input: JsonObject, context: CallContext): Promise<ToolOutput>;
}

/** Throw this from a tool that cannot tell whether it took effect, as when a payment's request timed out. */
export class UnknownOutcome extends Error {
  override readonly name = "UnknownOutcome";
}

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
        return await outputFrom(await unlessAborted(run(checked.value, context), context.signal));
      } catch (error) {
        return context.signal.aborted
          ? failedOutput("The call was cancelled.", "unknown")
          : failedOutput(messageOf(error), error instanceof UnknownOutcome ? "unknown" : "error");
      }
    },
  };
}

/** The tool has run, so a value that cannot be serialised must not look like a failure that is worth a retry. */
export async function outputFrom(value: unknown): Promise<ToolOutput> {
  const blocks = [value].flat();
  if (blocks.length && blocks.every(isBlock)) return (await import("./media.ts")).checkedOutput(blocks);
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
    remembered: () => toolset,
    call: (name, input, context) => byName.get(name)!.call(input, context),
  };
}
