// It needs an API key: npm run example:service. With DATABASE_URL, any number of these can run side by side.
import { serve } from "@hono/node-server";
import process from "node:process";
import { fileURLToPath } from "node:url";
import { Agent } from "../../mod.ts";
import { supportApp } from "./app.ts";

const file = fileURLToPath(new URL("support.md", import.meta.url));
const agent = await Agent.load(file, { store: process.env.DATABASE_URL, logDir: "logs" });

serve({ fetch: supportApp(agent).fetch, hostname: "127.0.0.1", port: Number(process.env.PORT ?? 3000) }, ({ port }) => {
  console.log(`Try: curl -N http://127.0.0.1:${port}/customers/C2/messages -d "Where is my desk?"`);
});
