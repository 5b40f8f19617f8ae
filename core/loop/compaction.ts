// Making room in the context window.
import { clip } from "../base/text.ts";
import { trackServerCalls } from "./history.ts";
import type { State } from "./state.ts";

export const SUMMARY_REQUEST = "This conversation is near the context limit, and will be replaced by your summary. " +
  "Summarise what has been done and learned, with the exact ids and figures still needed, and what is left to do.";

/**
 * How many messages a summary should replace: all but the newest exchange, or fewer each time the request for a
 * summary is itself too long. Undefined when that would leave nothing to summarise.
 */
export function summaryReach({ messages, tries }: State): number | undefined {
  const exchanges: number[] = [];
  const serverCalls = new Set<string>();
  for (const [at, message] of messages.entries()) {
    // A cut must not part a server tool's call from its result.
    if (message.role === "assistant" && messages[at - 1]?.role === "user" && !serverCalls.size) exchanges.push(at);
    trackServerCalls(serverCalls, message);
  }
  const kept = 2 ** tries.overflows;
  return kept < exchanges.length ? exchanges.at(-kept) : undefined;
}

/** The message that stands for the first `reach` messages. Prompts and writes come from the record, not from Claude. */
export function summaryMessage({ prompts, writes, messages, job }: State, reach: number, summary: string): string {
  const promptIsKept = messages.indexOf(job.prompt!) >= reach;
  const sections = {
    earlier_requests: prompts.slice(0, -1).map((prompt) => `- ${clip(prompt, 2000)}`).join("\n"),
    current_request: promptIsKept ? "" : prompts.at(-1),
    summary,
    writes_already_sent: writes.map(({ name, input, status }) =>
      `- ${name} ${clip(JSON.stringify(input), 300)}: ${status}`
    ).join("\n"),
  };
  const filled = Object.entries(sections).filter(([, text]) => text);
  return [
    "The start of this conversation was summarised. Go on from here, and do not repeat a write.",
    ...filled.map(([name, text]) => `<${name}>\n${text}\n</${name}>`),
  ].join("\n\n");
}
