// The library's part in the scale benchmark: many chats at once, or a batch of rows, on the agent in desk.md.
import assert from "node:assert/strict";
import process from "node:process";
import { Agent } from "../dist/mod.js";

const [what, count] = process.argv.slice(2);
const jobs = Array.from({ length: Number(count) }, (_, id) => ({ id }));
const agent = await Agent.load("desk.md");
const results = what === "chats"
  ? jobs.map((vars) => agent.run(undefined, { vars }))
  : agent.batch(jobs, { parallel: 32, key: `${crypto.randomUUID()}-{{id}}` });
for await (const { subtype } of results) assert.equal(subtype, "success");
await agent.close();
