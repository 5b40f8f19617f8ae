// Serves an agent's runs to a Restate cluster.
import { createEndpointHandler } from "@restatedev/restate-sdk";
import { createServer } from "node:http2";
import type { Agent } from "../agent.ts";
import { sleep, unlessAborted, whenAborted } from "../base/abort.ts";
import { messageOf } from "../base/outcome.ts";
import { checkNeedsNoCounts } from "../plan.ts";
import { FileStore } from "../store/files/store.ts";
import { listenOn } from "../system/listen.ts";
import { checkedTools } from "../tools/direct.ts";
import { toolloopWorkflow } from "./workflow.ts";

const DRAIN_MS = 30_000;

export interface WorkerOptions {
  host: string;
  port: number;
  /** Restate's public keys. With them, only requests that it has signed are taken. */
  identityKeys?: string[];
  signal: AbortSignal;
  onListening(address: string, tools: number): void;
  warn(text: string): void;
}

/** Resolves once the signal has aborted and the writes under way have finished. */
export async function work(
  agent: Agent,
  { host, port, identityKeys, signal, onListening, warn }: WorkerOptions,
): Promise<void> {
  const { tools, store, options, claude } = agent.wiring;
  // A folder is one machine's, so its counts would be too.
  const counts = store instanceof FileStore ? undefined : store;
  if (!counts) checkNeedsNoCounts(options.rules, { home: "cluster", batch: { id: "" } });
  const writes = new Set<Promise<unknown>>();
  function guard<T>(write: () => Promise<T>): Promise<T> {
    const running = write().finally(() => writes.delete(running));
    writes.add(running);
    return running;
  }

  tools.listen((notice) => notice.type === "warning" && warn(notice.text));
  const { toolset, warnings } = await unlessAborted(checkedTools(agent.wiring), signal);
  warnings.forEach(warn);
  const handler = createEndpointHandler({
    services: [toolloopWorkflow(agent, { model: claude.patiently(), tools, counts, guard, stopping: signal })],
    identityKeys,
    logger: ({ level, replaying }, message) => level === "error" && !replaying && warn(tools.scrub(messageOf(message))),
  });
  const server = createServer({ maxSessionMemory: 1024 }, handler);
  onListening(await listenOn(server, host, port), toolset.tools.length);

  await whenAborted(signal);
  server.close();
  // A write that is cut off has an unknown outcome, so each gets to finish and to be stored.
  await unlessAborted(Promise.allSettled(writes), AbortSignal.timeout(DRAIN_MS)).catch(() => {});
  await sleep(200);
}
