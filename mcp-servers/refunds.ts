import { McpServer } from "@modelcontextprotocol/server";
import { z } from "zod";
import { answer, refusal } from "./reply.ts";
import type { Shop } from "./shop.ts";

const Refund = z.object({ id: z.number(), order_id: z.string(), dollars: z.number(), reason: z.string() });
const customer_id = z.string().trim().describe("Such as C1");

const CENTS_LEFT = `
  SELECT round(quantity * price * 100) - (SELECT total(cents) FROM refunds WHERE order_id = orders.id) AS cents
  FROM orders WHERE id = :order_id AND customer_id = :customer_id`;

export function refundsServer(shop: Shop): McpServer {
  const server = new McpServer({ name: "refunds", version: "1.0.0" });

  server.registerTool("list_refunds", {
    title: "List refunds",
    description: "Lists the latest 200 refunds that a customer has had, newest first.",
    inputSchema: z.object({ customer_id }),
    outputSchema: z.object({ refunds: z.array(Refund) }),
    annotations: { readOnlyHint: true, openWorldHint: false },
  }, ({ customer_id }) => {
    const rows = shop.prepare(
      `SELECT refunds.id, order_id, cents / 100.0 AS dollars, reason FROM refunds JOIN orders ON orders.id = order_id
       WHERE customer_id = ? ORDER BY refunds.id DESC LIMIT 200`,
    ).all(customer_id);
    return answer({ refunds: z.array(Refund).parse(rows) });
  });

  server.registerTool("refund", {
    title: "Refund an order",
    description: "Pays back part or all of one of a customer's orders. Each call pays again.",
    inputSchema: z.object({
      customer_id,
      order_id: z.string().trim().describe("Such as O1"),
      dollars: z.number().min(0.01).max(1e9),
      reason: z.string().describe("One line, for the books"),
    }),
    outputSchema: Refund,
    annotations: { readOnlyHint: false, destructiveHint: true, idempotentHint: false, openWorldHint: false },
  }, ({ customer_id, order_id, dollars, reason }) => {
    const cents = Math.round(dollars * 100);
    // One statement both checks and pays, so two refunds at once cannot pass the order's total.
    const { changes, lastInsertRowid } = shop.prepare(
      `INSERT INTO refunds (order_id, cents, reason) SELECT upper(:order_id), :cents, :reason WHERE :cents <= (${CENTS_LEFT})`,
    ).run({ customer_id, order_id, cents, reason });
    if (changes) return answer({ id: Number(lastInsertRowid), order_id, dollars: cents / 100, reason });
    const left = shop.prepare(CENTS_LEFT).get({ customer_id, order_id });
    return refusal(
      left
        ? `Only $${Number(left.cents) / 100} of order ${order_id} is left to refund.`
        : `Customer ${customer_id} has no order ${order_id}.`,
    );
  });

  return server;
}
