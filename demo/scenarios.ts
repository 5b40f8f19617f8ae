// The demo's scenarios. With a key, Claude answers the prompts. Without one, these scripts stand in for it.
import type { JsonObject } from "../core/base/json.ts";

/** A script yields the calls that it wants, gets their results, and builds its answer from those. */
export type Script = Generator<[tool: string, input: JsonObject][], string, unknown[]>;

export interface Scenario {
  title: string;
  turns: { prompt: string; script(): Script }[];
}

interface Order {
  id: string;
  customer_id: string;
  product: string;
  quantity: number;
  price: number;
  status: string;
}

interface Customer {
  id: string;
  name: string;
  email: string;
  city: string;
}

function* one<T>(tool: string, input: JsonObject): Generator<[string, JsonObject][], T, unknown[]> {
  return (yield [[tool, input]])[0] as T;
}

const describe = ({ id, quantity, product, price }: Order): string =>
  `**${id}**: ${quantity} × ${product} at $${price}`;
const isOpen = ({ status }: Order): boolean => status === "pending" || status === "processing";

function* ordersOf(name: string): Generator<[string, JsonObject][], Order[], unknown[]> {
  const { customers } = yield* one<{ customers: Customer[] }>("search_customers", { query: name });
  return (yield* one<{ orders: Order[] }>("list_orders", { customer_id: customers[0].id })).orders;
}

/** For refunds.md: it cancels or refunds the order whose product the ticket names. */
export function* settleTicket(ticket: string): Script {
  const { orders } = yield* one<{ orders: Order[] }>("list_orders", {});
  const order = orders.find(({ product }) => ticket.toLowerCase().includes(product.toLowerCase()));
  if (!order) {
    return `Which of your orders is this about? You have: ${orders.map(({ product }) => product).join(", ")}.`;
  }
  if (/cancel/i.test(ticket)) {
    yield* one("cancel_order", { order_id: order.id });
    return `Order ${describe(order)} is cancelled.`;
  }
  const asked = Number(/\$(\d+(\.\d+)?)/.exec(ticket)?.[1] ?? order.quantity * order.price);
  const reason = ticket.replace(/^[^:]*: /, "");
  const refund = yield* one<{ dollars: number } | undefined>("refund", { order_id: order.id, dollars: asked, reason });
  return `We have refunded $${refund?.dollars ?? asked} for order ${order.id}.`;
}

export const SCENARIOS: Scenario[] = [
  {
    title: "The weather: one tool call",
    turns: [{
      prompt: "What's the weather in Paris?",
      *script() {
        const now = yield* one<Record<string, string>>("get_weather", { city: "Paris" });
        return `In ${now.city}, ${now.country} it is ${now.temperature_c} °C and ${now.conditions}, with wind at ${now.wind_kmh} km/h.`;
      },
    }],
  },
  {
    title: "A tool loop: one result leads to the next call",
    turns: [{
      prompt: "Show me order O1 and its customer details",
      *script() {
        const order = yield* one<Order>("get_order", { order_id: "O1" });
        const { name, id, email, city } = yield* one<Customer>("get_customer", { customer_id: order.customer_id });
        return `Order ${describe(order)}, ${order.status}.\nThe customer is ${name} (${id}) of ${city}, ${email}.`;
      },
    }],
  },
  {
    title: "Order management: writes, then a follow-up",
    turns: [{
      prompt: "Cancel all of Alpine Cycles' open orders.",
      *script() {
        const open = (yield* ordersOf("Alpine Cycles")).filter(isOpen);
        const results = (yield open.map(({ id }) => ["cancel_order", { order_id: id }])) as { order: Order }[];
        const lines = results.map(({ order }) => `- ${describe(order)}`);
        return [`I cancelled ${lines.length} orders:`, ...lines].join("\n");
      },
    }, {
      prompt: "Confirm that none is still open.",
      *script() {
        const orders = yield* ordersOf("Alpine Cycles");
        const open = orders.filter(isOpen).length;
        const verdict = open ? `${open} are still open:` : "None is open:";
        return [verdict, ...orders.map((order) => `- ${describe(order)}, ${order.status}`)].join("\n");
      },
    }],
  },
];
