// `call`: one tool, prompt or resource, with no model.
import type { Agent } from "../../core/agent.ts";
import { unlessAborted } from "../../core/base/abort.ts";
import { fieldsOf, type JsonObject } from "../../core/base/json.ts";
import { ENDINGS, usageError } from "../../core/base/outcome.ts";
import type { Progress } from "../../core/loop/toolset.ts";
import type { McpServers } from "../../core/mcp/servers.ts";
import { decodeText, readObject } from "../../core/system/files.ts";
import { findTool, type ToolReport } from "../../core/tools/direct.ts";
import { contentText, oneLine } from "../../core/views/format.ts";
import type { Flags } from "../flags.ts";
import { readPipedInput } from "../stdin.ts";
import { complain, print, printJson, screen } from "../ui/report.ts";
import { withServers } from "./tools.ts";

type CallFlags = Flags<"call">;

export function call(flags: CallFlags, name: string, words: string[]): Promise<number> {
  const typed = inputIn(words);
  return withServers(flags, async (agent, signal) => {
    const { servers } = agent.wiring;
    if (flags.isPrompt) return await unlessAborted(fetchPrompt(servers, name, typed ?? {}, flags), signal);
    if (flags.isResource) return await unlessAborted(readResource(servers, name, flags), signal);
    const tool = findTool(await agent.tools(), name);
    const input = typed ?? (flags.noStdin ? {} : await unlessAborted(pipedInput(tool), signal));
    return await (flags.dryRun ? judge : callTool)(agent, tool.definition.name, input, flags, signal);
  });
}

/** Each value is text here, and gets its type from the tool's schema, as Claude's own input does. */
function inputIn(words: string[]): JsonObject | undefined {
  const isPair = (word: string) => /^[^\s={["]+=/.test(word);
  if (!words.length) return undefined;
  if (words.length === 1 && !isPair(words[0])) return readObject(words[0], "The input");
  const stray = words.find((word) => !isPair(word));
  if (stray !== undefined) {
    throw usageError(`"${stray}" is not key=value. Put quotes around a value with spaces, or around JSON.`);
  }
  return Object.fromEntries(words.map((word) => word.split(/=(.*)/s, 2)));
}

async function pipedInput({ definition: { input_schema: schema }, readOnly }: ToolReport): Promise<JsonObject> {
  const takesNothing = !Object.keys(fieldsOf(schema.properties)).length;
  const mayBeAbsent = takesNothing || readOnly && !schema.required?.length;
  const text = decodeText(await readPipedInput({ mayBeAbsent }), "standard input").trim();
  if (text && !text.startsWith("{")) {
    throw usageError('Standard input must be a JSON object, such as {"name": "value"}.');
  }
  return text ? readObject(text, "standard input") : {};
}

async function judge(agent: Agent, name: string, given: JsonObject, { vars, format }: CallFlags): Promise<number> {
  const judgement = await agent.judge(name, given, { vars });
  const { verdict, input, reason } = judgement;
  const headline = { run: "It would run", wait: "It would wait for a person", deny: "It would be denied" }[verdict];
  print(format === "json" ? JSON.stringify(judgement) : `${headline}: ${name} ${JSON.stringify(input)} ${reason}.`);
  return 0;
}

async function callTool(
  agent: Agent,
  name: string,
  input: JsonObject,
  { vars, format }: CallFlags,
  signal: AbortSignal,
): Promise<number> {
  const onProgress = ({ progress, total, message = "" }: Progress) =>
    screen.note(oneLine(`[progress] ${progress}${total ? `/${total}` : ""} ${message}`, 300), "dim");
  const { status, content, raw } = await agent.call(name, input, { vars, signal, onProgress });
  if (format === "json") printJson({ name, status, is_error: status !== "ok", content, raw: raw ?? { content } });
  else (status === "ok" ? print : complain)(contentText(content));
  return ENDINGS[status === "ok" ? "success" : status === "unknown" ? "unknown_outcome" : "failed"].exit;
}

/** `given` is a name, or SERVER:NAME where two servers have the same. */
function theOne<T extends { server: string }>(items: T[], nameOf: (item: T) => string, given: string, noun: string): T {
  const matches = items.filter((item) => [nameOf(item), `${item.server}:${nameOf(item)}`].includes(given));
  if (matches.length === 1) return matches[0];
  if (!matches.length) throw usageError(`There is no ${noun} "${given}". "toolloop tools --servers" lists them.`);
  throw usageError(
    `Several servers have that ${noun}. Choose one: ${matches.map(({ server }) => `${server}:${given}`).join(", ")}.`,
  );
}

async function fetchPrompt(
  servers: McpServers,
  given: string,
  values: JsonObject,
  { format }: CallFlags,
): Promise<number> {
  const { server, name, text } = theOne(await servers.prompts(), (prompt) => prompt.name, given, "prompt");
  const filled = await text(values as Record<string, string>);
  print(format === "json" ? JSON.stringify({ server, name, text: filled }) : filled);
  return 0;
}

async function readResource(servers: McpServers, given: string, { format }: CallFlags): Promise<number> {
  // A URI that is made from a template is in no list.
  const named = servers.names.find((name) => given.startsWith(`${name}:`) && !given.startsWith(`${name}://`));
  const { server, uri } = named
    ? { server: named, uri: given.slice(named.length + 1) }
    : servers.names.length === 1
    ? { server: servers.names[0], uri: given }
    : theOne(await servers.resources(), (resource) => resource.uri, given, "resource");
  const reply = await servers.readResource(server, uri);
  const contents = [fieldsOf(reply).contents].flat().map(fieldsOf);
  const texts = contents.map(({ text, mimeType }) => text ?? `[${mimeType ?? "binary"}: --json gives it as base64]`);
  print(format === "json" ? JSON.stringify(reply) : texts.join("\n"));
  return 0;
}
