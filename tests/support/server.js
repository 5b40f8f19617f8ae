// An MCP server on stdio with no SDK, so that it can be as sloppy as a test needs. Its argument is a module that
// exports its spec: `tools` by name, each with an optional `run`, and optional `before`, `instructions` and `pageSize`.
import fs from "node:fs";
import process from "node:process";
import { createInterface } from "node:readline";
import { setTimeout as sleep } from "node:timers/promises";
import { pathToFileURL } from "node:url";

const spec = (await import(pathToFileURL(process.argv[2]))).default;
const note = (event, more) =>
  fs.appendFileSync(spec.ledger, `${JSON.stringify({ event, pid: process.pid, ...more })}\n`);
const send = (message) => process.stdout.write(`${JSON.stringify({ jsonrpc: "2.0", ...message })}\n`);
const answers = new Map();
const ask = (method, params) =>
  new Promise((resolve) => {
    const id = `ask-${answers.size}`;
    answers.set(id, resolve);
    send({ id, method, params });
  });
const helpers = { spec, note, send, ask, sleep, fs, process };

const METHODS = {
  "initialize": () => ({
    protocolVersion: spec.protocolVersion ?? "2025-11-25",
    capabilities: { tools: { listChanged: true } },
    serverInfo: { name: "fixture", version: "1" },
    instructions: spec.instructions,
  }),
  "tools/list"({ cursor = "0" }) {
    const all = Object.entries(spec.tools).map(([name, { run: _, read, ...tool }]) => (
      { name, inputSchema: { type: "object" }, annotations: { readOnlyHint: !!read }, ...tool }
    ));
    const end = Number(cursor) + (spec.pageSize ?? all.length);
    return { tools: all.slice(Number(cursor), end), nextCursor: end < all.length ? String(end) : undefined };
  },
  async "tools/call"({ name, arguments: input, _meta }, id) {
    note("call", { name, input });
    const { run = () => `${name} ${JSON.stringify(input)}` } = spec.tools[name];
    const progress = (progress, more) =>
      send({ method: "notifications/progress", params: { progressToken: _meta.progressToken, progress, ...more } });
    const result = await run(input, { ...helpers, id, progress });
    if (!spec.brief) note("done", { name, input });
    return typeof result === "string" ? { content: [{ type: "text", text: result }] } : result;
  },
};

note("start", { env: process.env });
await spec.before?.(helpers);
createInterface({ input: process.stdin }).on("close", () => spec.ignoresEnd || process.exit()).on(
  "line",
  async (line) => {
    const { id, method, params = {}, result } = JSON.parse(line);
    if (!method) return answers.get(id)(result);
    if (id === undefined) return note(method);
    if (!METHODS[method]) return send({ id, error: { code: -32601, message: "No such method" } });
    try {
      const result = await METHODS[method](params, id);
      if (result !== undefined) send({ id, result });
    } catch (error) {
      send({ id, error: { code: error.code ?? -32603, message: error.message } });
    }
  },
);
