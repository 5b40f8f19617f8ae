// The three bundled servers, as another host sees them: through the v1 SDK's client.
import assert from "node:assert/strict";
import { DatabaseSync } from "node:sqlite";
import { binary } from "./support/binary.js";
import { scenario } from "./support/sandbox.js";
import { Client, StdioClientTransport } from "./support/v1_sdk.js";

async function connect(box, ...args) {
  const client = new Client({ name: "another-host", version: "1" });
  await client.connect(
    new StdioClientTransport({ command: binary(), args: ["mcp-server", ...args], cwd: box.dir, env: box.env }),
  );
  const { tools } = await client.listTools();
  for (const tool of tools) {
    assert.ok(tool.description && tool.outputSchema && "readOnlyHint" in tool.annotations, tool.name);
  }
  const call = async (name, input) => {
    const { isError, content, structuredContent } = await client.callTool({ name, arguments: input });
    return isError ? `Error: ${content[0].text}` : structuredContent;
  };
  return { call, [Symbol.asyncDispose]: () => client.close() };
}

scenario("orders reads, pages, and cancels safely", async (box) => {
  await using orders = await connect(box, "orders", "--db", "shop.db");
  const { product, quantity, price } = await orders.call("get_order", { order_id: "O1" });
  assert.deepEqual([product, quantity, price], ["Laptop", 1, 1200]);
  assert.match(await orders.call("get_order", { order_id: "' OR 1=1 --" }), /^Error: There is no order/);
  const page = await orders.call("list_orders", { customer_id: "C2", limit: 2 });
  assert.deepEqual([page.orders.map(({ id }) => id), page.next_offset], [["O3", "O4"], 2]);
  assert.match(await orders.call("cancel_order", { order_id: "O1" }), /^Error: .*has shipped/);
  for (const again of [false, true]) {
    const { order, already_cancelled } = await orders.call("cancel_order", { order_id: "O3" });
    assert.deepEqual([order.status, already_cancelled], ["cancelled", again]);
  }
});

scenario("orders and customers share the database in the user's data folder, and can start at once", async (box) => {
  const both = await Promise.all([connect(box, "orders"), connect(box, "customers")]);
  await using orders = both[0], customers = both[1];
  const { customer_id } = await orders.call("get_order", { order_id: "O1" });
  assert.equal((await customers.call("get_customer", { customer_id })).name, "Harbour Books");
  const found = async (query) => (await customers.call("search_customers", { query })).customers.map(({ id }) => id);
  assert.deepEqual([await found("ALPINE"), await found("ZÜRICH"), await found("%")], [["C2"], ["C2"], []]);
});

scenario("another program's database is left alone", async (box) => {
  const theirs = new DatabaseSync(box.path("theirs.db"));
  theirs.exec("CREATE TABLE notes (text)");
  theirs.close();
  assert.match(
    (await box.exits(2, ["mcp-server", "orders", "--db", "theirs.db"])).stderr,
    /another program's database/,
  );
});

scenario("weather reports what the service says, and never invents", async (box) => {
  const paris = (country, latitude) => ({ name: "Paris", country, latitude, longitude: 0 });
  const url = await box.serve((request, response) => {
    const query = new URL(request.url, url).searchParams, name = query.get("name");
    if (name === "Slow") return;
    if (name === "Broken") return response.writeHead(500).end();
    const places = name === "Paris" ? { results: [paris("France", 48), paris("United States", 33)] } : {};
    response.end(
      JSON.stringify(name ? places : { current: { temperature_2m: 60 - query.get("latitude"), weather_code: 3 } }),
    );
  });
  await using weather = await connect(box, "weather", "--base-url", url, "--timeout", "1");
  const inCity = (city) => weather.call("get_weather", { city });
  assert.deepEqual(await inCity("Paris"), {
    city: "Paris",
    country: "France",
    conditions: "overcast",
    temperature_c: 12,
  });
  assert.equal((await inCity("Paris, United States")).temperature_c, 27);
  assert.match(await inCity("Atlantis"), /^Error: No city/);
  assert.match(await inCity("Broken"), /^Error: .*HTTP 500/);
  assert.match(await inCity("Slow"), /^Error: .*within 1 s/);
});
