// What was spent, counted by when each request was answered.
import { dayOf } from "../base/text.ts";
import { callsIn } from "../loop/cycles.ts";
import type { EntryOf } from "../loop/events.ts";
import { apply } from "../loop/fold.ts";
import { modelOf, newState, type State } from "../loop/state.ts";
import type { Query, Store } from "./store.ts";

export interface CostLine {
  name: string;
  usd: number;
  /** By tool, a request that led to several calls is shared among them. */
  requests: number;
  /** Requests to a model with no known price, which `usd` leaves out. */
  unpriced: number;
}

export interface CostQuery extends Pick<Query, "agents"> {
  by: "agent" | "model" | "tool" | "day";
  since?: number;
  until?: number;
}

function namesFor(by: CostQuery["by"], entry: EntryOf<"response">, state: State): string[] {
  if (by !== "tool") return [{ agent: state.agent ?? "(no agent)", model: modelOf(state), day: dayOf(entry.at) }[by]];
  const called = callsIn(entry).map(({ name }) => name);
  return called.length ? called : ["(no call)"];
}

/** `onDamage` hears of each journal that cannot be read to its end. */
export async function costsIn(
  store: Store,
  { by, agents, since = 0, until = Infinity }: CostQuery,
  onDamage: (error: unknown) => void,
): Promise<CostLine[]> {
  const lines = new Map<string, CostLine>();
  function count(entry: EntryOf<"response">, state: State): void {
    const names = namesFor(by, entry, state);
    for (const name of names) {
      const line = lines.get(name) ?? { name, usd: 0, requests: 0, unpriced: 0 };
      line.usd += (entry.costUsd ?? 0) / names.length;
      line.requests += 1 / names.length;
      if (entry.costUsd === null) line.unpriced++;
      lines.set(name, line);
    }
  }
  for await (const { id } of store.list({ agents, changedSince: since })) {
    const state = newState();
    try {
      for (const entry of await store.read(id)) {
        if (entry.type === "response" && entry.costUsd !== 0 && entry.at >= since && entry.at <= until) {
          count(entry, state);
        }
        apply(state, entry);
      }
    } catch (error) {
      onDamage(error);
    }
  }
  return [...lines.values()].sort((a, b) => by === "day" ? a.name.localeCompare(b.name) : b.usd - a.usd);
}
