// The state of a conversation, and questions about it. It is a fold over the events: see fold.ts.
import type { Message, MessageParam } from "@anthropic-ai/sdk/resources/messages";
import { isDeepStrictEqual } from "node:util";
import type { Outcome } from "../base/outcome.ts";
import { clip } from "../base/text.ts";
import type { CallResult, Decision, EntryOf, Feature, Home, Output, Settings, Totals } from "./events.ts";
import type { Call } from "./ports.ts";
import type { OfferedTool, Toolset } from "./toolset.ts";
import { noSpending, type Spending } from "./usage.ts";

/** A call in the newest reply. */
export interface OpenCall extends Call {
  unreadable?: string;
  /** A person was told that it waits, so `--approve` may settle it. */
  shown?: boolean;
  decision?: Decision;
  started?: "read" | "write";
  result?: CallResult;
}

export interface PastCall extends Call {
  status: CallResult["status"];
  ms: number;
}

/** All that follows one prompt, however many runs it takes. */
export interface Job extends Spending {
  prompt?: MessageParam;
  output?: Output;
  /** Claude has been told the output's shape in words. */
  described: boolean;
  replies: number;
  calls: PastCall[];
  answer: string;
}

/** Setbacks that are tried again a bounded number of times. A new run starts these from zero. */
type Tries = Record<"retries" | "overflows" | "schema" | "pauses" | "cutOffs" | "mends", number>;

export interface State extends Spending {
  id: string;
  home?: Home;
  startedAt: number;
  settings: Settings;
  toolset?: Toolset;
  tools: Map<string, OfferedTool>;
  search: boolean;
  /** Features that this endpoint has refused. */
  without: Set<Feature>;
  messages: MessageParam[];
  prompts: string[];
  job: Job;
  /** The newest reply, until something follows it. */
  reply?: Message;
  open: OpenCall[];
  request?: Omit<EntryOf<"request">, "body">;
  /** The newest response, when it failed or was discarded and nothing has been done about that. */
  setback?: EntryOf<"response">;
  tries: Tries;
  /** A call was cut off, so requests ask for as many tokens as the model can give. */
  raised: boolean;
  /** What the requests with a known price have cost. */
  pricedUsd: number;
  cycles: number;
  rounds: number;
  contextTokens: number;
  window?: number;
  media: { count: number; pixels: number };
  /** By call id, the text of results that were cut. */
  wholes: Map<string, string>;
  writes: PastCall[];
  /** Writes with an unknown outcome, which must not be repeated without a decision. */
  unsure: Call[];
  alwaysAllowed: Set<string>;
  toolsUsed: Set<string>;
  /** How the last run ended, until the next one does something. */
  outcome?: Outcome;
}

export const newJob = (): Job => ({ ...noSpending(), described: false, replies: 0, calls: [], answer: "" });
export const noTries = (): Tries => ({ retries: 0, overflows: 0, schema: 0, pauses: 0, cutOffs: 0, mends: 0 });

export function newState(): State {
  return {
    ...noSpending(),
    id: "",
    startedAt: 0,
    settings: { model: "", maxResultChars: 0, deny: [] },
    tools: new Map(),
    search: false,
    without: new Set(),
    messages: [],
    prompts: [],
    job: newJob(),
    open: [],
    tries: noTries(),
    raised: false,
    pricedUsd: 0,
    cycles: 0,
    rounds: 0,
    contextTokens: 0,
    media: { count: 0, pixels: 0 },
    wholes: new Map(),
    writes: [],
    unsure: [],
    alwaysAllowed: new Set(),
    toolsUsed: new Set(),
  };
}

export const sameCall = (a: Omit<Call, "id">, b: Omit<Call, "id">): boolean =>
  a.name === b.name && isDeepStrictEqual(a.input, b.input);

export const isPaused = ({ stop_reason }: Message): boolean => ["pause_turn", "compaction"].includes(stop_reason ?? "");

export const isOverflow = ({ failure, discarded }: EntryOf<"response">): boolean =>
  failure?.kind === "too_long" || failure?.kind === "too_large" || discarded === "context_full";

/** The calls that a person was asked about, and has not yet decided. */
export const waitingCalls = (state: State): OpenCall[] =>
  state.open.filter((call) => call.shown && !call.decision && !call.started && !call.result);

export function totalsOf({ startedAt, prompts, cycles, costUsd, toolsUsed }: State): Totals {
  return { startedAt, prompt: clip(prompts[0] ?? "", 200), cycles, costUsd, tools: [...toolsUsed] };
}
