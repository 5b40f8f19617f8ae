import { McpServer } from "@modelcontextprotocol/server";
import { z } from "zod";
import { answer, refusal } from "./reply.ts";
import type { Shop } from "./shop.ts";

const Customer = z.object({ id: z.string(), name: z.string(), email: z.string(), city: z.string() });

export function customersServer(shop: Shop): McpServer {
  const server = new McpServer({ name: "customers", version: "1.0.0" });
  // SQLite's own lower() knows only ASCII.
  shop.function("fold", (text: unknown) => String(text).normalize().toLowerCase());

  server.registerTool("get_customer", {
    title: "Get a customer",
    description: "Gets one customer by ID: their name, email address and city.",
    inputSchema: z.object({ customer_id: z.string().trim().describe("Such as C1") }),
    outputSchema: Customer,
    annotations: { readOnlyHint: true, openWorldHint: false },
  }, ({ customer_id }) => {
    const row = shop.prepare("SELECT * FROM customers WHERE id = ?").get(customer_id);
    return row
      ? answer(Customer.parse(row))
      : refusal(`There is no customer ${customer_id}. search_customers finds one by name.`);
  });

  server.registerTool("search_customers", {
    title: "Search customers",
    description: "Finds customers whose name, email address or city contains some text.",
    inputSchema: z.object({ query: z.string().trim().min(1), limit: z.int().min(1).max(100).default(20) }),
    outputSchema: z.object({ customers: z.array(Customer), more: z.boolean().describe("There are more than limit") }),
    annotations: { readOnlyHint: true, openWorldHint: false },
  }, ({ query, limit }) => {
    // instr, unlike LIKE, gives % and _ in the query no meaning.
    const rows = shop.prepare(
      `SELECT * FROM customers WHERE instr(fold(name || char(10) || email || char(10) || city), fold(?))
       ORDER BY name LIMIT ?`,
    ).all(query, limit + 1);
    return answer({ customers: z.array(Customer).parse(rows.slice(0, limit)), more: rows.length > limit });
  });

  return server;
}
