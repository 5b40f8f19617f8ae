import type { CallToolResult } from "@modelcontextprotocol/server";

/** Structured content for hosts that read it, and the same as text for those that do not. */
export function answer(value: Record<string, unknown>): CallToolResult {
  return { structuredContent: value, content: [{ type: "text", text: JSON.stringify(value) }] };
}

/** An error that the model reads, so it should say what to do next. */
export function refusal(text: string): CallToolResult {
  return { isError: true, content: [{ type: "text", text }] };
}
