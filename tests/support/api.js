// A stand-in for the Messages API on loopback. A script gives each reply; a request that breaks a rule is refused.
import { once } from "node:events";
import { createServer } from "node:http";
import { buffer } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import { gunzipSync } from "node:zlib";
import { Batches } from "./batches.js";
import { blocksOf, breachesOf, signatureOf } from "./rules.js";
import { eventsOf, seeded, sse, writeInChunks } from "./stream.js";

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

/** A script that gives these replies one for each request, whatever the history, and then the answer. */
export const oneEach = (...replies) => () => replies.shift() ?? [say(ANSWER)];

/** A reply that refunds each of these amounts. */
export const refunds = (...amounts) => amounts.map((dollars) => use("refund", { dollars }));

/** How many replies came before. A peer that uses a server-held thread sends only the id of the last, which says. */
function stepOf({ messages, thread }) {
  if (thread?.previous_message_id) return Number(thread.previous_message_id.split("_").at(-1)) + 1;
  return messages.filter(({ role }) => role === "assistant").length;
}

function requestOf(raw, headers) {
  const body = JSON.parse(raw);
  const results = blocksOf(body.messages.at(-1)).filter(({ type }) => type === "tool_result");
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

function messageOf({ content, stop_reason, usage, container, thinks = true }, { body, raw, step }, serial, strict) {
  const fullName = (name) => body.tools?.find((tool) => `__${tool.name}`.endsWith(`__${name}`))?.name ?? name;
  const blocks = content.map((block, at) =>
    block.type === "tool_use" ? { id: `toolu_${serial}_${at}`, ...block, name: fullName(block.name) } : block
  );
  const thought = `Step ${step}: what now?`;
  const thinking = strict && thinks
    ? [{ type: "thinking", thinking: thought, signature: signatureOf(body, body.messages, thought) }]
    : [];
  return {
    id: `msg_${serial}_${step}`,
    type: "message",
    role: "assistant",
    model: body.model,
    container,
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

export async function bodyOf(incoming) {
  const bytes = await buffer(incoming).catch(() => "");
  return String(bytes.length && incoming.headers["content-encoding"] === "gzip" ? gunzipSync(bytes) : bytes);
}

/** `edit` changes the events, and `afterBlock(index)` is awaited once a block has gone. */
async function stream(response, groups, { breaks, edit = (events) => events, afterBlock }, random) {
  const sent = breaks ? groups.slice(0, -1) : groups;
  for (const [at, events] of (afterBlock ? sent : [sent.flat()]).entries()) {
    await writeInChunks(response, sse(edit(events)), random);
    if (at && at < groups.length - 1) await afterBlock?.(at - 1);
  }
  if (breaks === "error") response.write(sse([{ type: "error", error: { type: "overloaded_error" } }]));
  if (breaks === "drop") setTimeout(() => response.destroy(), 20);
  else if (breaks !== "stall") response.end();
}

/** `strict: false` is for benchmarks: it checks nothing, keeps nothing and cuts nothing into pieces. */
export async function startApi(script = inOrder(), { strict = true } = {}) {
  const api = { script, requests: [], refused: [], count: 0 };

  async function replyTo(raw, headers) {
    const request = { receivedAt: performance.now(), ...requestOf(raw, headers) };
    const serial = ++api.count;
    const [breach] = strict ? breachesOf(request.body) : [];
    if (breach) api.refused.push(breach);
    else if (strict) api.requests.push(request);
    const given = breach ? failure(400, "invalid_request_error", breach) : await api.script(request);
    const reply = Array.isArray(given) ? { content: given } : given;
    return { ...reply, serial, message: reply.content && messageOf(reply, request, serial, strict) };
  }

  api.batches = new Batches(async (params) => {
    if ("stream" in params) api.refused.push("a batched request cannot stream");
    const { message, error, expires } = await replyTo(JSON.stringify(params), {});
    if (!message) return expires ? { type: "expired" } : { type: "errored", error: { type: "error", error } };
    return { type: "succeeded", message: { ...message, usage: { ...message.usage, service_tier: "batch" } } };
  });

  const server = await listen(async (incoming, response) => {
    const raw = await bodyOf(incoming);
    if (incoming.url.startsWith("/v1/messages/batches")) return await api.batches.handle(incoming, raw, response);
    if (!raw) return response.end();
    const reply = await replyTo(raw, incoming.headers);
    if (reply.delayMs) await sleep(reply.delayMs);
    const headers = { "request-id": `req_${reply.serial}`, ...reply.headers };
    if (reply.status || reply.asJson) {
      response.writeHead(reply.status ?? 200, { "content-type": "application/json", ...headers });
      return response.end(JSON.stringify(reply.message ?? { type: "error", error: reply.error }));
    }
    const random = strict ? seeded(reply.serial) : undefined;
    response.writeHead(200, { "content-type": "text/event-stream", ...headers });
    await stream(response, eventsOf(reply.message, random), reply, random);
    api.answeredAt = performance.now();
  });
  return Object.assign(api, server);
}
