// Two function tools in one chat. It needs an API key: npm run example -- "What do two laptops cost, plus 19% tax?"
import process from "node:process";
import { z } from "zod";
import { openShop } from "../mcp-servers/shop.ts";
import { Chat, tool, ToolloopError } from "../mod.ts";

const OPERATIONS = {
  add: (a: number, b: number) => a + b,
  subtract: (a: number, b: number) => a - b,
  multiply: (a: number, b: number) => a * b,
  divide: (a: number, b: number) => a / b,
  power: (a: number, b: number) => a ** b,
};

const calculator = tool({
  name: "calculator",
  description: "Applies one arithmetic operation to two numbers.",
  input: z.object({
    operation: z.enum(["add", "subtract", "multiply", "divide", "power"]),
    a: z.number(),
    b: z.number(),
  }),
  readOnly: true,
  run({ operation, a, b }) {
    const value = OPERATIONS[operation](a, b);
    if (!Number.isFinite(value)) throw new Error("The result is not a finite number.");
    return value;
  },
});

const shop = openShop(":memory:");
const searchDatabase = tool({
  name: "search_database",
  description: "Finds orders by part of the product's name.",
  input: z.object({ query: z.string(), limit: z.int().min(1).max(50).default(10) }),
  readOnly: true,
  run: ({ query, limit }) =>
    shop.prepare("SELECT * FROM orders WHERE instr(lower(product), lower(?)) LIMIT ?").all(query, limit),
});

try {
  await using chat = new Chat({ tools: [calculator, searchDatabase] });
  for await (const response of chat.toolloop(process.argv[2] ?? "What do two laptops cost, plus 19% tax?")) {
    console.log(chat.getText(response));
  }
} catch (error) {
  if (!(error instanceof ToolloopError)) throw error;
  console.error(error.message);
  process.exitCode = 1;
}
