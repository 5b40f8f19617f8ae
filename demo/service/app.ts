// A support endpoint: one conversation for each customer, with the answer streamed as server-sent events.
import { Hono } from "hono";
import { type Agent, ToolloopError } from "../../mod.ts";

export function supportApp(agent: Agent): Hono {
  // A real service takes the customer from its own sign-in, and never from the address.
  return new Hono().post("/customers/:id/messages", async (context) => {
    const customer = context.req.param("id");
    const message = await context.req.text();
    const { readable, writable } = new TextEncoderStream();
    const writer = writable.getWriter();
    // The run goes on if the customer leaves, so that no write is cut short.
    const send = (event: string, data: unknown = null) =>
      void writer.write(`event: ${event}\ndata: ${JSON.stringify(data)}\n\n`).catch(() => {});

    const chat = await agent.chat({
      key: `customer-${customer}`,
      vars: { customer },
      onText: (delta) => send("text", delta),
      onDiscard: () => send("discard"),
    });
    // A new prompt would pass over the calls that wait.
    if (chat.waiting.length) {
      await chat.close();
      return context.text("A person is looking at your last request.", 409);
    }
    chat.run(message).then(async ({ subtype }) => {
      await chat.close();
      send("end", subtype);
      await writer.close().catch(() => {});
    });
    return context.body(readable, 200, { "content-type": "text/event-stream" });
  }).onError((error, context) => {
    if (error instanceof ToolloopError && error.kind === "busy") {
      return context.text("One message at a time, please.", 409);
    }
    console.error(error);
    return context.text("Something went wrong.", 500);
  });
}
