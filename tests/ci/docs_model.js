// What the stand-in for Claude replies to the prompts in the docs.
import { say, use } from "../support/api.js";

const cancel = (order_id) => [use("cancel_order", { order_id })];
const alpineOrders = ({ body }) => [
  use("list_orders", { customer_id: "C2", ...!body.system && { status: "processing" } }),
];

const refund = (dollars, answer) => [
  [use("list_orders", { customer_id: "C2" })],
  ({ body }) => {
    const { properties } = body.tools.find(({ name }) => name.endsWith("__refund")).input_schema;
    return [
      use("refund", { ...properties.customer_id && { customer_id: "C2" }, order_id: "O4", dollars, reason: "Damage" }),
    ];
  },
  [say(answer)],
];

const SCRIPTS = [
  [/Hello/, [say("Hello.")]],
  [/scratched/, ...refund(40, "I have refunded $40 for the desk.")],
  [/collapsed/, ...refund(400, "Your refund for the desk is on its way.")],
  [/How many laptops/, [use("count", { product: "Laptop" })], [say("There are 3.")]],
  [/desk is on fire/, [say('{"urgent": true}')]],
  [
    /no longer want the desk/,
    [use("search_customers", { query: "Alpine Cycles" })],
    alpineOrders,
    cancel("O5"),
    [say("I cancelled their open order.")],
  ],
  [/Cancel order O3/, cancel("O3"), [say("Order O3 is cancelled.")]],
  [/Refund/, [use("refund", { order_id: "O3", dollars: 80 })], [say("It is refunded.")]],
  [/Which files/, [use("list_directory", { path: "." })], [say("Those are the files.")]],
  [/has not arrived/, [use("get_order", { order_id: "O1" })], [say("Order O1, a laptop, has shipped.")]],
  [/order O\d/, [say("I will look."), use("get_order", { order_id: "O1" })], [say("One laptop, at $1,200.")]],
];

export function docsModel(request) {
  const [, ...replies] = SCRIPTS.find(([pattern]) => pattern.test(request.prompt)), reply = replies[request.step];
  return { content: typeof reply === "function" ? reply(request) : reply, thinks: false };
}
