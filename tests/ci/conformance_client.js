// What the MCP conformance suite runs: a Chat on the real host code, with a scripted Claude that calls every tool.
import process from "node:process";
import { Chat, McpServers } from "../../mod.ts";
import { API_KEY, inOrder, startApi, use } from "../support/api.js";

const { client_id, client_secret, toolCalls } = JSON.parse(process.env.MCP_CONFORMANCE_CONTEXT ?? "{}");
const oauth = {
  clientId: client_id,
  clientSecret: client_secret,
  clientMetadataUrl: "https://conformance-test.local/client-metadata.json", // an id, which is never fetched
};
const login = {
  redirectUrl: "http://127.0.0.1/callback",
  authorize: async (page) => new URL((await fetch(page, { redirect: "manual" })).headers.get("location")).searchParams,
};
const SAMPLES = { string: "text", number: 1, integer: 1, boolean: true };
const sampleOf = ({ properties = {} }) =>
  Object.fromEntries(Object.entries(properties).map(([key, { type }]) => [key, SAMPLES[type]]));
const onElicit = (_, { requestedSchema: { properties, required = [] } }) =>
  Promise.resolve({
    action: "accept",
    content: Object.fromEntries(required.map((key) => [key, SAMPLES[properties[key].type]])),
  });

const api = await startApi(
  inOrder(({ body: { tools = [] } }) =>
    toolCalls?.map((call) => use(call.name, call.arguments)) ??
      tools.filter(({ name }) => name.startsWith("mcp__")).map(({ name, input_schema }) =>
        use(name, sampleOf(input_schema))
      )
  ),
);
const mcpServers = new McpServers({ suite: { url: process.argv.at(-1), oauth } }, { login, onElicit });
const result = await new Chat({ apiKey: API_KEY, baseURL: api.url, mcpServers }).run("Call every tool.");
for (const prompt of result.is_error ? [] : await mcpServers.prompts()) await prompt.text({});
await mcpServers.close();
console.error(result.error ?? api.requests.at(-1).texts);
process.exit(result.exit_code);
