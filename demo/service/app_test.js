// The real agent file and rules, with a scripted Claude and a function in place of the servers. It needs no key.
import assert from "node:assert/strict";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { test } from "node:test";
import { fileURLToPath } from "node:url";
import { z } from "zod";
import { Agent, tool } from "../../mod.ts";
import { scriptedModel } from "../../testing.ts";
import { supportApp } from "./app.ts";

test("a customer's messages are one conversation, and a large refund waits", async () => {
  const paid = [];
  const input = z.object({ dollars: z.number() });
  const tools = [
    tool({
      name: "refund",
      description: "",
      input,
      run: ({ dollars }, { vars }) => paid.push([vars.customer, dollars]),
    }),
    tool({ name: "get_order", description: "", input, run: () => assert.fail("A rule denies this") }),
  ];
  const client = scriptedModel([{ call: "refund", input: { dollars: 40 } }, "It is refunded.", {
    call: "refund",
    input: { dollars: 400 },
  }]);
  const logDir = mkdtempSync(join(tmpdir(), "support-"));
  await using agent = await Agent.load(fileURLToPath(new URL("support.md", import.meta.url)), {
    client,
    tools,
    logDir,
    mcpServers: {},
  });
  const say = (body) => supportApp(agent).request("/customers/C2/messages", { method: "POST", body });

  assert.match(
    await (await say("The desk is scratched")).text(),
    /event: text\ndata: "It"[^]*event: end\ndata: "success"/,
  );
  assert.match(await (await say("Now it has collapsed")).text(), /waiting_for_approval/);
  assert.equal((await say("Hello?")).status, 409);
  assert.deepEqual([paid, client.requests[2].messages.length], [[["C2", 40]], 5]);
  client.assertDone();
  rmSync(logDir, { recursive: true });
});
