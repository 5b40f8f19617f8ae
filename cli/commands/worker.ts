import { createEndpointHandler } from "@restatedev/restate-sdk";
import { once } from "node:events";
import { createServer } from "node:http2";
import type { AddressInfo } from "node:net";
import process from "node:process";
import { setTimeout as sleep } from "node:timers/promises";
import { unlessAborted } from "../../core/base/abort.ts";
import { messageOf, usageError } from "../../core/base/outcome.ts";
import { plural } from "../../core/base/text.ts";
import { Claude, RATE_LIMIT_PATIENCE_MS } from "../../core/claude/claude.ts";
import { toolloopWorkflow } from "../../core/restate/workflow.ts";
import { checkDeny } from "../../core/rules/globs.ts";
import { Toolbox } from "../../core/tools/toolbox.ts";
import type { ApiFlags, PermissionFlags, ServerFlags } from "../flags.ts";
import { claudeOptions, openServers } from "../options.ts";
import { stopper } from "../signals.ts";
import { screen, warn } from "../ui/report.ts";

const DRAIN_MS = 30_000;

type WorkerFlags = ServerFlags & PermissionFlags & ApiFlags & { host: string; port: number; identityKey?: string[] };

export async function worker(flags: WorkerFlags): Promise<number> {
  const { host, port, identityKey: identityKeys, allow = [], deny = [] } = flags, { signal } = stopper();
  if (!identityKeys && !/^(127(\.\d+){3}|::1|localhost)$/.test(host)) {
    throw usageError(
      `Anyone who can reach ${host} could run this worker's tools. Give --identity-key, from Restate's start-up log.`,
    );
  }
  if (identityKeys?.some((key) => !/^publickeyv1_\w{40,}$/.test(key))) {
    throw usageError("--identity-key takes the whole publickeyv1_… from Restate's start-up log.");
  }
  const endpoint = await claudeOptions(flags), servers = await openServers(flags, { onElicit: undefined });
  const model = new Claude({ ...endpoint, rateLimitPatienceMs: RATE_LIMIT_PATIENCE_MS });
  const tools = new Toolbox([servers], [endpoint.apiKey]);
  const writes = new Set<Promise<unknown>>();
  const guard = <T>(write: () => Promise<T>): Promise<T> => {
    const running = write().finally(() => writes.delete(running));
    writes.add(running);
    return running;
  };
  try {
    tools.listen((notice) => notice.type === "warning" && warn(notice.text));
    const toolset = await unlessAborted(tools.list(), signal);
    checkDeny(toolset, deny);
    const policy = { allow, deny, defaultModel: process.env.ANTHROPIC_MODEL };
    const handler = createEndpointHandler({
      services: [toolloopWorkflow({ model, tools, guard, stopping: signal }, policy)],
      identityKeys,
      logger: ({ level, replaying }, message) =>
        level === "error" && !replaying && warn(tools.scrub(messageOf(message))),
    });
    const server = createServer({ maxSessionMemory: 1024 }, handler).listen(port, host);
    await once(server, "listening").catch((error) =>
      Promise.reject(usageError(`Cannot listen on ${host}:${port}: ${messageOf(error)}`))
    );
    const address = `http://${host}:${(server.address() as AddressInfo).port}`;
    screen.note(`Serving ${plural(toolset.tools.length, "tool")} for Restate at ${address}`);

    await unlessAborted(new Promise(() => {}), signal).catch(() => {});
    server.close();
    // A write that is cut off has an unknown outcome, so each gets to finish and to be stored.
    await unlessAborted(Promise.allSettled(writes), AbortSignal.timeout(DRAIN_MS)).catch(() => {});
    await sleep(200);
    return 0;
  } finally {
    await servers.close();
  }
}
