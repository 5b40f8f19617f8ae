// A stand-in for Claude: the real SDK client, over a `fetch` that answers from a script.
import { BaseAnthropic } from "@anthropic-ai/sdk/client";
import type { Message, MessageCreateParams, Tool } from "@anthropic-ai/sdk/resources/messages";
import { textBlock } from "../base/content.ts";
import { isString, type JsonObject } from "../base/json.ts";
import { messageOf } from "../base/outcome.ts";
import type { SdkClient } from "../claude/providers.ts";
import { estimateTokens } from "../loop/toolset.ts";
import { streamOf } from "./stream.ts";

export interface ScriptedCall {
  /** A tool's whole name, or its server's own name for it. */
  call: string;
  input?: JsonObject;
}

/** Text, a call, or several of those in one reply. */
export type ScriptedReply = string | ScriptedCall | (string | ScriptedCall)[];

export type Responder = (request: MessageCreateParams) => ScriptedReply | Promise<ScriptedReply>;

export interface ScriptedModel extends SdkClient {
  /** Each request so far. */
  readonly requests: MessageCreateParams[];
  /** Throws if some of the script's replies were never asked for. */
  assertDone(): void;
}

function messageOfReply(reply: ScriptedReply, request: MessageCreateParams): Message {
  const names = (request.tools as Tool[] ?? []).map(({ name }) => name);
  const turn = request.messages.length;
  const content = [reply].flat().map((part, at) => {
    if (isString(part)) return textBlock(part);
    const name = names.find((one) => one === part.call) ?? names.find((one) => one.endsWith(`__${part.call}`));
    return { type: "tool_use", id: `toolu_scripted_${turn}_${at}`, name: name ?? part.call, input: part.input ?? {} };
  });
  return {
    id: `msg_scripted_${turn}`,
    type: "message",
    role: "assistant",
    model: request.model,
    content,
    stop_reason: content.some(({ type }) => type === "tool_use") ? "tool_use" : "end_turn",
    usage: { input_tokens: estimateTokens(request), output_tokens: estimateTokens(content) },
  } as Message;
}

/** Give it to an agent as its `client`. The script is the replies in order, or a function that makes each one. */
export function scriptedModel(script: (ScriptedReply | Responder)[] | Responder): ScriptedModel {
  const requests: MessageCreateParams[] = [];
  const left = Array.isArray(script) ? [...script] : undefined;

  async function fetch(_url: unknown, init?: RequestInit): Promise<Response> {
    const request = await new Response(init?.body).json() as MessageCreateParams;
    requests.push(request);
    try {
      const step = left ? left.shift() : script as Responder;
      if (step === undefined) throw new Error(`The script has no reply for request ${requests.length}.`);
      const reply = typeof step === "function" ? await step(request) : step;
      const events = [...streamOf(messageOfReply(reply, request))];
      return new Response(events.join(""), { headers: { "content-type": "text/event-stream" } });
    } catch (error) {
      // This status is never retried, and never leads to a request with fewer features.
      return Response.json({ type: "error", error: { type: "scripted_error", message: messageOf(error) } }, {
        status: 422,
      });
    }
  }

  const client = new BaseAnthropic({
    apiKey: "scripted-model-needs-no-key",
    baseURL: "http://scripted.invalid",
    fetch,
    logLevel: "off",
  });
  return Object.assign(client, {
    requests,
    assertDone() {
      if (left?.length) {
        throw new Error(`${left.length} of the script's ${script.length} replies were never asked for.`);
      }
    },
  });
}
