// The server on HTTP: the agents as MCP tools at /mcp, and the inbox at /.
import { createAdaptorServer } from "@hono/node-server";
import { createMcpHandler, type ServerContext } from "@modelcontextprotocol/server";
import { type Context, Hono } from "hono";
import { bodyLimit } from "hono/body-limit";
import type { Server } from "node:http";
import { fieldsOf, parseJson } from "../base/json.ts";
import { isBusy, messageOf, outcomeOf, usageError } from "../base/outcome.ts";
import { NotWaiting } from "../rules/decisions.ts";
import { listenOn } from "../system/listen.ts";
import { isLoopback } from "../system/network.ts";
import { signInPage } from "../views/inbox/pages.ts";
import { Access, type AccessOptions } from "./access.ts";
import { inboxRoutes } from "./inbox.ts";
import { mcpServerOf } from "./mcp.ts";
import type { Service } from "./service.ts";

const MAX_BODY_BYTES = 4 * 2 ** 20;
const SESSION = "mcp-session-id";

export interface HttpOptions extends AccessOptions {
  host: string;
  port: number;
  userHeader?: string;
}

/**
 * Each request stands alone, so any replica can answer it. A client of 2025 cancels in a later request, and gets a
 * session id only so that its request can be told from another client's of the same number.
 */
function mcpRoute(service: Service): (context: Context) => Promise<Response> {
  const cancellable = new Map<string, AbortController>();
  function signalOf({ http, mcpReq }: ServerContext): AbortSignal | undefined {
    const session = http?.req?.headers.get(SESSION);
    if (!session) return undefined;
    const key = `${session} ${mcpReq.id}`;
    const cancel = new AbortController();
    cancellable.set(key, cancel);
    return cancel.signal;
  }
  const onEnd = ({ http, mcpReq }: ServerContext) =>
    cancellable.delete(`${http?.req?.headers.get(SESSION)} ${mcpReq.id}`);
  const handler = createMcpHandler(() => mcpServerOf(service, { signalOf, onEnd }), {
    maxRequestBodySize: MAX_BODY_BYTES,
  });
  return async ({ req }) => {
    const { method, params } = fieldsOf(parseJson(await req.raw.clone().text()));
    if (method === "notifications/cancelled") {
      cancellable.get(`${req.header(SESSION)} ${fieldsOf(params).requestId}`)?.abort();
    }
    const response = await handler.fetch(req.raw);
    if (method === "initialize") response.headers.set(SESSION, crypto.randomUUID());
    return response;
  };
}

function statusFor(error: unknown): 400 | 409 | 423 | 500 {
  if (error instanceof NotWaiting) return 409;
  return isBusy(error) ? 423 : outcomeOf(error).kind === "usage" ? 400 : 500;
}

function appOf(service: Service, access: Access, userHeader?: string): Hono {
  const unauthorised = (context: Context) =>
    context.json({ error: "This needs its bearer token." }, 401, { "www-authenticate": "Bearer" });
  const mcp = mcpRoute(service);
  return new Hono()
    .use(access.refuseForeign)
    .use(async (context, next) => {
      const isOpen = context.req.path === "/sign-in" ||
        context.req.path === "/" && context.req.query("token") !== undefined;
      if (isOpen || (context.req.path === "/mcp" ? access.mayCall(context) : access.mayApprove(context))) {
        return await next();
      }
      if (/^\/(mcp$|api\/)/.test(context.req.path)) return unauthorised(context);
      return context.html(signInPage(context.req.path.startsWith("/conversations/") ? "../" : "./"), 401);
    })
    .use(
      bodyLimit({
        maxSize: MAX_BODY_BYTES,
        onError: (context) => context.json({ error: "A request can have at most 4 MiB." }, 413),
      }),
    )
    .all("/mcp", mcp)
    .use(async (context, next) => {
      await next();
      const headers = {
        "cache-control": "no-store",
        "x-frame-options": "DENY",
        "referrer-policy": "same-origin",
        "x-content-type-options": "nosniff",
      };
      for (const [name, value] of Object.entries(headers)) context.header(name, value);
    })
    .on(["GET", "POST"], ["/", "/sign-in"], async (context, next) => {
      const token = context.req.path === "/" ? context.req.query("token") : (await context.req.parseBody()).token ?? "";
      if (token === undefined) return await next();
      return access.signIn(context, token) || access.mayApprove(context)
        ? context.redirect("./", 303)
        : context.html(signInPage("./"), 401);
    })
    .route("/", inboxRoutes(service, userHeader))
    .onError((error, context) => context.json({ error: messageOf(error) }, statusFor(error)));
}

export interface Listening {
  address: string;
  /** Opens the inbox, and signs in. */
  link: string;
  close(): void;
}

export async function serveHttp(
  service: Service,
  { host, port, userHeader, ...options }: HttpOptions,
): Promise<Listening> {
  if (!isLoopback(host) && !options.publicUrl) {
    throw usageError(`Listening on ${host} needs the publicUrl option, which names the address that people use.`);
  }
  const access = new Access(options);
  await Promise.all(service.stores.map(({ store }) => store.keepIndexed?.()));
  const server = createAdaptorServer({
    fetch: appOf(service, access, userHeader).fetch,
    overrideGlobalObjects: false,
  }) as Server;
  const address = await listenOn(server, host, port);
  return {
    address,
    link: `${(options.publicUrl ?? address).replace(/\/$/, "")}/?token=${access.linkCode}`,
    close: () => void server.close(),
  };
}
