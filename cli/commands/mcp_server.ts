import type { McpServer } from "@modelcontextprotocol/server";
import { serveStdio } from "@modelcontextprotocol/server/stdio";
import process from "node:process";
import { messageOf, usageError } from "../../core/base/outcome.ts";
import { suggest } from "../../core/base/text.ts";
import type { Flags } from "../flags.ts";

const NAMES = ["orders", "customers", "refunds", "weather"];

async function factoryOf(name: string, { db, baseUrl, timeout = 10 }: Flags<"mcpServer">): Promise<() => McpServer> {
  if (!NAMES.includes(name)) throw new Error(`There is no bundled server "${name}". ${suggest(name, NAMES)}`);
  if (name === "weather") {
    const { weatherServer } = await import("../../mcp-servers/weather.ts");
    if (baseUrl && !URL.canParse(baseUrl)) throw new Error("--base-url must be a URL, such as http://127.0.0.1:8080.");
    return () => weatherServer({ baseUrl, timeoutMs: timeout * 1000 });
  }
  const shop = (await import("../../mcp-servers/shop.ts")).openShop(db);
  const create = name === "orders"
    ? (await import("../../mcp-servers/orders.ts")).ordersServer
    : name === "refunds"
    ? (await import("../../mcp-servers/refunds.ts")).refundsServer
    : (await import("../../mcp-servers/customers.ts")).customersServer;
  return () => create(shop);
}

export async function mcpServer(flags: Flags<"mcpServer">, name: string): Promise<number> {
  serveStdio(await factoryOf(name, flags).catch((error) => Promise.reject(usageError(messageOf(error)))));
  await new Promise((resolve) => process.stdin.on("end", resolve).on("close", resolve));
  await new Promise((resolve) => setTimeout(resolve)); // lets a call that came just before the end be answered
  return 0;
}
