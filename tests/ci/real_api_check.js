// The one check against Anthropic's own API. It needs a key, and costs a few cents.
import assert from "node:assert/strict";
import process from "node:process";
import { claudeKeys } from "../../core/system/environment.ts";
import { manyTools } from "../../bench/measure.js";
import { binary } from "../support/binary.js";
import { RUN, scenario } from "../support/sandbox.js";

const { ANTHROPIC_BASE_URL, ANTHROPIC_MODEL } = process.env;
const env = { ANTHROPIC_API_KEY: claudeKeys().length, ANTHROPIC_BASE_URL, ANTHROPIC_MODEL };
if (!env.ANTHROPIC_API_KEY) {
  console.error("This check needs a key. Set ANTHROPIC_API_KEY, in the environment or in .env.");
  process.exit(2);
}

const orders = { command: binary(), args: ["mcp-server", "orders", "--db", "shop.db"] };
const run = async (box, ...args) => (await box.exits(0, [...RUN, "--json", ...args], { env })).json();

/** A feature that is refused is dropped and the run goes on, so only the record shows that all were accepted. */
const setbacks = (box, { session_id }) =>
  box.journal(session_id).filter(({ type, failure }) => type === "fallback" || failure?.kind === "bad_request");

scenario("a tool loop, a follow-up with structured output, and a replay", async (box) => {
  box.write("servers.json", { mcpServers: { orders } });
  assert.match((await run(box, "What is in order O1?")).result, /laptop/i);
  const schema = JSON.stringify({ type: "object", properties: { price: { type: "number" } }, required: ["price"] });
  const result = await run(box, "--continue", "--json-schema", schema, "What is its price?");
  assert.deepEqual([result.structured_output, setbacks(box, result)], [{ price: 1200 }, []]);
  await box.exits(0, ["replay", "last"]);
});

scenario("many tools go behind tool search, and the prompt cache is read", async (box) => {
  box.write("servers.json", { mcpServers: { orders, records: box.server({ tools: manyTools(60) }) } });
  const result = await run(box, "What is in order O1?");
  assert.match(result.result, /laptop/i);
  assert.deepEqual(setbacks(box, result), []);
  assert.ok(result.usage.cache_read_input_tokens > 0);
});
