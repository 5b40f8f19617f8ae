// A stand-in for the Messages API on loopback. A script gives each reply; a request that breaks a rule is refused.
import { once } from "node:events";
import { createServer } from "node:http";
import { text as readText } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import { streamOf } from "../../demo/sse.ts";
import { blocksOf, breachesOf, signatureOf } from "./rules.js";

export const API_KEY = "sk-ant-test-0123456789abcdef";
export const ANSWER = "All done.";

export const say = (text) => ({ type: "text", text });
/** A call to the tool whose name ends this way. */
export const use = (name, input = {}) => ({ type: "tool_use", name, input });
export const failure = (status, type, message, headers) => ({ status, error: { type, message }, headers });

/** A script that gives these replies in order, then the answer. A reply is a list of blocks, or has `content`. */
export const inOrder = (...replies) => (request) => {
  const reply = replies[request.step] ?? [say(ANSWER)];
  return typeof reply === "function" ? reply(request) : reply;
};

/** How many replies came before. A peer that uses a server-held thread sends only the id of the last, which says. */
function stepOf({ messages, thread }) {
  if (thread?.previous_message_id) return Number(thread.previous_message_id.split("_").at(-1)) + 1;
  return messages.filter(({ role }) => role === "assistant").length;
}

function requestOf(raw, headers) {
  const body = JSON.parse(raw), results = blocksOf(body.messages.at(-1)).filter(({ type }) => type === "tool_result");
  return {
    raw,
    body,
    headers,
    prompt: blocksOf(body.messages[0])[0].text,
    step: stepOf(body),
    results,
    texts: results.map((result) => blocksOf(result).map((block) => block.text ?? `[${block.type}]`).join("\n")),
  };
}

function messageOf({ content, stop_reason, usage }, { body, raw, step }, serial, strict) {
  const fullName = (name) => body.tools?.find((tool) => `__${tool.name}`.endsWith(`__${name}`))?.name ?? name;
  const blocks = content.map((block, at) =>
    block.type === "tool_use" ? { id: `toolu_${serial}_${at}`, ...block, name: fullName(block.name) } : block
  );
  const thinking = strict ? [{ type: "thinking", thinking: "", signature: signatureOf(body, body.messages) }] : [];
  return {
    id: `msg_${serial}_${step}`,
    type: "message",
    role: "assistant",
    model: body.model,
    content: [...thinking, ...blocks],
    stop_reason: stop_reason ?? (blocks.some(({ type }) => type === "tool_use") ? "tool_use" : "end_turn"),
    usage: { input_tokens: Math.ceil(raw.length / 4), output_tokens: 10, ...usage },
  };
}

export async function listen(handler) {
  const server = createServer(handler).listen(0, "127.0.0.1");
  await once(server, "listening");
  return { url: `http://127.0.0.1:${server.address().port}`, close: () => server.close().closeAllConnections() };
}

/** `strict: false` is for benchmarks: it checks nothing and keeps nothing. */
export async function startApi(script = inOrder(), { strict = true } = {}) {
  const api = { script, requests: [], refused: [], count: 0 };
  const server = await listen(async (incoming, response) => {
    const raw = await readText(incoming).catch(() => "");
    if (!raw) return response.end();
    const receivedAt = performance.now(), request = { ...requestOf(raw, incoming.headers), receivedAt };
    const serial = ++api.count, [breach] = strict ? breachesOf(request.body) : [];
    if (breach) api.refused.push(breach);
    else if (strict) api.requests.push(request);
    const given = breach ? failure(400, "invalid_request_error", breach) : await api.script(request);
    const reply = Array.isArray(given) ? { content: given } : given;
    if (reply.delayMs) await sleep(reply.delayMs);
    const headers = { "request-id": `req_${serial}`, ...reply.headers };
    if (reply.status) {
      response.writeHead(reply.status, { "content-type": "application/json", ...headers });
      return response.end(JSON.stringify({ type: "error", error: reply.error }));
    }
    const events = [...streamOf(messageOf(reply, request, serial, strict))];
    const stream = (reply.breaks ? events.slice(0, -2) : events).join("");
    response.writeHead(200, { "content-type": "text/event-stream", ...headers });
    if (reply.breaks === "stall") response.write(stream);
    else if (reply.breaks === "drop") response.write(stream, () => setTimeout(() => response.destroy(), 20));
    else if (reply.breaks !== "error") response.end(reply.edit?.(stream) ?? stream);
    else response.end(`${stream}event: error\ndata: {"type":"error","error":{"type":"overloaded_error"}}\n\n`);
    api.answeredAt = performance.now();
  });
  return Object.assign(api, server);
}
