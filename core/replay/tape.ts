// A journal as the runs to play again, each with the events that moved its conversation on.
import type { Entry, EntryOf, Settings } from "../loop/events.ts";
import type { Toolset } from "../loop/toolset.ts";

export interface Beat {
  entry: Entry;
  /** The tools on offer when it happened. */
  toolset: Toolset;
  /** How many of the journal's requests had been made by then. */
  requests: number;
}

export interface Take {
  settings: Settings;
  prompt?: EntryOf<"prompt">;
  beats: Beat[];
}

/** Passing failures and wrong guesses at the tools changed nothing, so they are not played again. */
export function isBeat(entry: Entry): boolean {
  if (entry.type !== "response") return ["tool_result", "nudge", "trim", "fallback"].includes(entry.type);
  return entry.discarded !== "stale_tools" && entry.failure?.kind !== "transient" && entry.failure?.kind !== "aborted";
}

export function takesOf(entries: Entry[]): Take[] {
  const takes: Take[] = [];
  let settings!: Settings, toolset: Toolset = { tools: [] }, take: Take | undefined, requests = 0;
  for (const entry of entries) {
    if (entry.type === "request") requests++;
    else if (entry.type === "tools") toolset = entry.toolset;
    else if (entry.type === "settings") [settings, take] = [entry.settings, undefined];
    else if (entry.type === "end") take = undefined;
    else if (entry.type === "prompt") {
      // The loop answers the calls that a prompt passes over by itself.
      while (take?.beats.length && isPassedOver(take.beats.at(-1)!.entry)) take.beats.pop();
      takes.push(take = { settings, prompt: entry, beats: [] });
    } else if (isBeat(entry)) {
      if (!take) takes.push(take = { settings, beats: [] });
      take.beats.push({ entry, toolset, requests });
    }
  }
  return takes.filter(({ prompt, beats }) => prompt || beats.length);
}

const isPassedOver = (entry: Entry): boolean => entry.type === "tool_result" && entry.status === "not_run";
