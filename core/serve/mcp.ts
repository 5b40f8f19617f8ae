// Each agent as one tool of an MCP server.
import {
  type CallToolResult,
  CLIENT_CAPABILITIES_META_KEY,
  fromJsonSchema,
  inputRequired,
  type InputRequiredResult,
  McpServer,
  type ServerContext,
} from "@modelcontextprotocol/server";
import { CfWorkerJsonSchemaValidator } from "@modelcontextprotocol/server/validators/cf-worker";
import type { Agent } from "../agent.ts";
import { fieldsOf, isString, type JsonObject, parseJson } from "../base/json.ts";
import { endingOf } from "../base/outcome.ts";

import { VERSION } from "../base/version.ts";
import type { Entry } from "../loop/events.ts";
import type { Result, WaitingCall } from "../loop/result.ts";
import type { Settlement } from "../options.ts";
import { inputLines, printable } from "../views/format.ts";
import type { Service } from "./service.ts";

/** A host gives up on a call that is silent for long, and a reply can take minutes. */
const HEARTBEAT_MS = 15_000;
const validator = new CfWorkerJsonSchemaValidator();

export interface McpOptions {
  /** Puts a call that waits to the host's user. Only for a host that the agent's owner runs. */
  askHost?: boolean;
  /** Another way for a request to be cancelled. */
  signalOf?(context: ServerContext): AbortSignal | undefined;
  onEnd?(context: ServerContext): void;
}

const textResult = (text: string, isError: boolean): CallToolResult => ({ content: [{ type: "text", text }], isError });

function argumentsOf({ wiring }: Agent): { name: string; optional: boolean }[] {
  const { prompt } = wiring.options;
  const variables = wiring.variablesOf(prompt);
  return prompt === undefined ? [{ name: "prompt", optional: false }, ...variables] : variables;
}

/** The schema requires nothing, because the key alone asks for a job's outcome. */
function inputSchemaOf(agent: Agent): JsonObject {
  const describe = (optional: boolean) => optional ? "Optional" : "Required, unless only the key is given";
  const own = argumentsOf(agent).map((
    { name, optional },
  ) => [name, { type: ["string", "number"], description: describe(optional) }]);
  const key = {
    type: "string",
    description: "Names the job. The same key again gives its outcome, and never does it twice",
  };
  return { type: "object", properties: { key, ...Object.fromEntries(own) }, additionalProperties: false };
}

function resultFor(result: Result, key: string | undefined, hasSchema: boolean): CallToolResult {
  const ending = endingOf(result);
  const again = key === undefined || !result.session_id
    ? ""
    : ` Call this tool again with ${JSON.stringify({ key })} for the outcome.`;
  const _meta = { "toolloop/job": { key, session_id: result.session_id, outcome: ending } };
  if (ending === "waiting") {
    const calls = result.waiting_calls.map(({ name, input }) => `${name} ${JSON.stringify(input)}`).join("; ");
    // A tool with an output schema may leave out its structured content only in an error.
    return { ...textResult(`Not done yet: a person must first approve ${calls}.${again}`, hasSchema), _meta };
  }
  if (ending === "unknown_outcome") {
    return { ...textResult(`${result.result}\n\n${result.error} Do not repeat the job.`, true), _meta };
  }
  if (result.is_error) return { ...textResult(`${result.error}${again}`, true), _meta };
  return {
    ...textResult(result.result, false),
    ...hasSchema && { structuredContent: result.structured_output as JsonObject },
    _meta,
  };
}

function progressOf({ mcpReq }: ServerContext): { onEvent(entry: Entry): void; stop(): void } {
  const progressToken = mcpReq._meta?.progressToken;
  let progress = 0;
  const tell = (message: string) => {
    if (progressToken === undefined) return;
    mcpReq.notify({ method: "notifications/progress", params: { progressToken, progress: ++progress, message } }).catch(
      () => {},
    );
  };
  const heartbeat = setInterval(() => tell("Still working"), HEARTBEAT_MS);
  return {
    onEvent(entry) {
      if (entry.type === "request") tell("Asking Claude");
      if (entry.type === "tool_call") tell(`Calling ${entry.name}`);
    },
    stop: () => clearInterval(heartbeat),
  };
}

/** One call at a time. The state that comes back with the answer says which job and call it is about. */
function questionAbout({ id, name, input, reason }: WaitingCall, key: string): InputRequiredResult {
  const message = printable(`Run ${name}? It ${reason}.\n${inputLines(input)}`);
  const approve = { type: "boolean", title: "Approve this call", default: false } as const;
  const question = inputRequired.elicit({
    message,
    requestedSchema: { type: "object", properties: { approve }, required: ["approve"] },
  });
  return inputRequired({ inputRequests: { decision: question }, requestState: JSON.stringify({ key, call: id }) });
}

/** What the host's user said. A question that was dismissed or declined is no answer, and the call goes on waiting. */
function answerIn({ mcpReq }: ServerContext): { key: string; decision?: Settlement } | undefined {
  const { key, call } = fieldsOf(parseJson(String(mcpReq.requestState())));
  if (!isString(key) || !isString(call)) return undefined;
  const { action, content } = fieldsOf(mcpReq.inputResponses?.decision);
  const decision = {
    verdict: fieldsOf(content).approve === true,
    calls: [call],
    by: "the host's user",
    how: "hook" as const,
  };
  return { key, decision: action === "accept" ? decision : undefined };
}

function register(server: McpServer, service: Service, agent: Agent, { askHost, signalOf, onEnd }: McpOptions): void {
  const outputSchema = agent.wiring.outputSchema?.type === "object" ? agent.wiring.outputSchema : undefined;
  const wanted = argumentsOf(agent);
  const hasTemplate = agent.wiring.options.prompt !== undefined;
  const canAsk = ({ mcpReq }: ServerContext) =>
    askHost &&
    fieldsOf(fieldsOf(mcpReq.envelope)[CLIENT_CAPABILITIES_META_KEY] ?? server.server.getClientCapabilities())
      .elicitation;

  server.registerTool(agent.name!, {
    description: agent.wiring.options.description,
    inputSchema: fromJsonSchema<JsonObject>(inputSchemaOf(agent), validator),
    outputSchema: outputSchema && fromJsonSchema(outputSchema, validator),
  }, async (given, context) => {
    const answer = askHost ? answerIn(context) : undefined;
    const vars = Object.fromEntries(
      wanted.filter(({ name }) => name in given).map(({ name }) => [name, String(given[name])]),
    );
    const missing = wanted.find(({ name, optional }) => !optional && !(name in vars));
    const asksAgain = !!answer || !!missing && given.key !== undefined && !Object.keys(vars).length;
    if (missing && !asksAgain) return textResult(`The argument "${missing.name}" is missing.`, true);
    const prompt = hasTemplate || asksAgain ? undefined : vars.prompt;
    if (!hasTemplate) delete vars.prompt;

    const key = answer?.key ?? given.key as string | undefined ?? (agent.wiring.store && `call-${crypto.randomUUID()}`);
    const signal = AbortSignal.any([context.mcpReq.signal, signalOf?.(context) ?? context.mcpReq.signal]);
    const { onEvent, stop } = progressOf(context);
    const result = await service.call(agent, {
      key,
      prompt,
      vars,
      asksAgain,
      decision: answer?.decision,
      signal,
      onEvent,
    });
    stop();
    onEnd?.(context);
    const asks = endingOf(result) === "waiting" && canAsk(context) && (!answer || answer.decision);
    return asks ? questionAbout(result.waiting_calls[0], key!) : resultFor(result, key, outputSchema !== undefined);
  });
}

export function mcpServerOf(service: Service, options: McpOptions = {}): McpServer {
  const server = new McpServer({ name: "toolloop", version: VERSION }, { jsonSchemaValidator: validator });
  for (const agent of service.agents) register(server, service, agent, options);
  return server;
}
