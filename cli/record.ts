// The record, for the commands that read it.
import { statSync } from "node:fs";
import { usageError } from "../core/base/outcome.ts";
import type { Entry } from "../core/loop/events.ts";
import { readJournal } from "../core/store/format.ts";
import type { Store } from "../core/store/store.ts";
import { storeOf } from "../core/wiring.ts";
import { optionsFrom } from "./agent.ts";
import type { AgentFlags } from "./flags.ts";

/** `agents` is the name of the agent, if one was given, whose conversations are the ones meant. */
export interface Records {
  store: Store;
  agents?: string[];
  logDir?: string;
}

export async function withRecords(flags: AgentFlags, use: (records: Records) => Promise<number>): Promise<number> {
  const { name, logDir, store: address } = await optionsFrom(flags, { withServers: false });
  const store = storeOf({ logDir, store: address })!;
  try {
    return await use({ store, agents: name === undefined ? undefined : [name], logDir });
  } finally {
    await store.close();
  }
}

export const isPath = (given: string): boolean =>
  /[/\\]|\.jsonl$/.test(given) || statSync(given, { throwIfNoEntry: false }) !== undefined;

/** `given` is a journal file, an id, the start of one, or `last`. */
export async function journalOf({ store, agents }: Partial<Records>, given: string): Promise<Entry[]> {
  if (isPath(given)) return [...readJournal(given)];
  if (!store) throw usageError(`There is no file ${given}, and --no-log leaves no record to find it in.`);
  if (given === "last" && agents) {
    for await (const { id } of store.list({ agents })) return [...await store.read(id)];
    throw usageError(`There are no conversations of ${agents[0]} in ${store.place}.`);
  }
  return [...await store.read(await store.find(given))];
}
