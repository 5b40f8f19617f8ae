import { McpServer } from "@modelcontextprotocol/server";
import { z } from "zod";
import { answer, refusal } from "./reply.ts";
import type { Shop } from "./shop.ts";

const Status = z.enum(["pending", "processing", "shipped", "cancelled"]);
const Order = z.object({
  id: z.string(),
  customer_id: z.string(),
  product: z.string(),
  quantity: z.number(),
  price: z.number().describe("For one item, in US dollars"),
  status: Status,
});
const byId = z.object({ order_id: z.string().trim().describe("Such as O1") });

export function ordersServer(shop: Shop): McpServer {
  const server = new McpServer({ name: "orders", version: "1.0.0" });
  const find = (id: string) => Order.optional().parse(shop.prepare("SELECT * FROM orders WHERE id = ?").get(id));
  const missing = (id: string) => refusal(`There is no order ${id}. list_orders shows the orders that exist.`);

  server.registerTool("get_order", {
    title: "Get an order",
    description: "Gets one order by its ID: its product, quantity, price, status and customer ID.",
    inputSchema: byId,
    outputSchema: Order,
    annotations: { readOnlyHint: true, openWorldHint: false },
  }, ({ order_id }) => {
    const order = find(order_id);
    return order ? answer(order) : missing(order_id);
  });

  server.registerTool("list_orders", {
    title: "List orders",
    description: "Lists orders, oldest first. An order is open while it is pending or processing.",
    inputSchema: z.object({
      customer_id: z.string().trim().optional().describe("Only this customer's orders, such as C1"),
      status: Status.optional(),
      limit: z.int().min(1).max(200).default(50),
      offset: z.int().min(0).max(1e9).default(0).describe("How many to skip: next_offset of the page before"),
    }),
    outputSchema: z.object({ orders: z.array(Order), next_offset: z.number().optional() }),
    annotations: { readOnlyHint: true, openWorldHint: false },
  }, ({ customer_id = null, status = null, limit, offset }) => {
    const rows = shop.prepare(
      `SELECT * FROM orders WHERE (:customer_id IS NULL OR customer_id = :customer_id)
       AND (:status IS NULL OR status = :status) ORDER BY rowid LIMIT :limit + 1 OFFSET :offset`,
    ).all({ customer_id, status, limit, offset });
    const orders = z.array(Order).parse(rows.slice(0, limit));
    return answer({ orders, ...(rows.length > limit && { next_offset: offset + limit }) });
  });

  server.registerTool("cancel_order", {
    title: "Cancel an order",
    description: "Cancels an order that has not shipped. Cancelling it again changes nothing.",
    inputSchema: byId,
    outputSchema: z.object({ order: Order, already_cancelled: z.boolean() }),
    annotations: { readOnlyHint: false, destructiveHint: true, idempotentHint: true, openWorldHint: false },
  }, ({ order_id }) => {
    // One statement both checks and changes, so an order that ships meanwhile is never cancelled.
    const cancel = "UPDATE orders SET status = 'cancelled' WHERE id = ? AND status IN ('pending', 'processing')";
    const { changes } = shop.prepare(cancel).run(order_id);
    const order = find(order_id);
    if (!order) return missing(order_id);
    if (order.status === "shipped") return refusal(`Order ${order.id} has shipped, so it cannot be cancelled.`);
    return answer({ order, already_cancelled: !changes });
  });

  return server;
}
