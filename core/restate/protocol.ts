// What a client and a worker say to each other. Nothing here can name a command or allow a write.
import type { Definition, NamesWith } from "../definition.ts";
import type { Entry, Header } from "../loop/events.ts";
import type { Prompt, Settlement } from "../options.ts";
import { entriesOf } from "../store/format.ts";

export const WORKFLOW = "toolloop";

/** A workflow runs once for each key, so a conversation is a series of them: one for each prompt or new try. */
export const keyOf = (id: string, run: number): string => `${id}.${run}`;

export interface ClusterJob extends Pick<Header, "key" | "vars" | "batch"> {
  prompt?: Prompt;
  /** Those of a conversation or a run. Its rules can only hold more calls back. */
  settings?: Pick<Definition, NamesWith<{ scope: "conversation" | "run" }>>;
}

/** A run has one round, and one more after each decision. Each ends in a result. */
export interface Status {
  phase: "running" | "waiting" | "ended";
  round: number;
  /** Restate's own id for the run. */
  invocation: string;
  /** The ids of the calls that wait. */
  waiting?: string[];
}

export type RoundSettlement = Settlement & { round: number };

/** A piece of one run's journal, which need not end at a line's end. */
export interface Page {
  text: string;
  next?: number;
}

/** The journal of a conversation's first `runs` runs. */
export async function readPages(
  runs: number,
  pageOf: (run: number, from: number) => PromiseLike<Page>,
): Promise<Entry[]> {
  let text = "";
  for (let run = 0; run < runs; run++) {
    for (let from: number | undefined = 0; from !== undefined;) {
      const page: Page = await pageOf(run, from);
      text += page.text;
      from = page.next;
    }
  }
  return [...entriesOf(text.split("\n").slice(0, -1), "The cluster's journal")];
}
