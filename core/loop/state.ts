// The state of a conversation, and questions about it. It is a fold over the events: see fold.ts.
import type { Message, MessageParam } from "@anthropic-ai/sdk/resources/messages";
import { isDeepStrictEqual } from "node:util";
import type { Block } from "../base/content.ts";
import { defined, type JsonObject } from "../base/json.ts";
import type { Outcome } from "../base/outcome.ts";
import { clip } from "../base/text.ts";
import type { CallResult, Decision, EntryOf, Feature, Header, Hold, Output, Settings, Totals } from "./events.ts";
import type { Call } from "./ports.ts";
import type { OfferedTool, Toolset, Vars } from "./toolset.ts";
import { noSpending, type Spending } from "./usage.ts";

/** A call in the newest reply. Its input is as the server will get it. */
export interface OpenCall extends Call {
  unreadable?: string;
  /** Its input before a person changed it. */
  proposed?: JsonObject;
  hold?: EntryOf<"hold">;
  /** A person was told that it waits, so a decision may settle it. */
  shown?: boolean;
  decision?: Decision;
  /** It was approved, and then a write just like it had an unknown outcome. */
  voided?: boolean;
  started?: "read" | "write";
  result?: CallResult;
}

export interface PastCall extends Call {
  status: CallResult["status"];
  ms: number;
  /** What a person found that a write with an unknown outcome had come to. */
  found?: "done" | "not_done";
}

/** All that follows one prompt, however many runs it takes. */
export interface Job extends Spending {
  prompt?: MessageParam;
  output?: Output;
  /** Claude has been told the output's shape in words. */
  described: boolean;
  /** The fallback model, once it has taken over. */
  model?: string;
  replies: number;
  calls: PastCall[];
  /** The writes with an unknown outcome that this job must tell of. */
  unknown: PastCall[];
  answer: string;
}

/** Setbacks that are tried again a bounded number of times. A new run starts these from zero. */
type Tries = Record<"retries" | "overflows" | "discards" | "pauses" | "cutOffs" | "mends", number>;

export interface State extends Spending, Header {
  vars: Vars;
  startedAt: number;
  settings: Settings;
  toolset?: Toolset;
  tools: Map<string, OfferedTool>;
  search: boolean;
  /** Features that this endpoint has refused, and those of them that may not have been what it minded. */
  without: Set<Feature>;
  suspects: Feature[];
  messages: MessageParam[];
  prompts: string[];
  /** The first prompt whole, which a job's key stands for. */
  opener?: string | Block[];
  job: Job;
  /** The newest reply, until something follows it. */
  reply?: Message;
  open: OpenCall[];
  callIds: Set<string>;
  request?: Omit<EntryOf<"request">, "body"> & { answered?: boolean };
  /** The newest response, when it failed or was discarded and nothing has been done about that. */
  setback?: EntryOf<"response">;
  tries: Tries;
  /** A reply was cut off, so requests ask for as many tokens as the model can give. */
  raised: boolean;
  /** The most `max_tokens` that this endpoint takes, once it has refused more. */
  maxOutput?: number;
  /** Where a server tool's code runs. */
  container?: { id: string; expires_at: string };
  spent: Totals["spent"];
  cycles: number;
  rounds: number;
  roundsAtEnd: number;
  contextTokens: number;
  window?: number;
  /** The images and PDFs that may be dropped, which is all but the current prompt's. */
  media: { count: number; pixels: number };
  /** By call id, the text of results that were cut. */
  wholes: Map<string, string>;
  writes: PastCall[];
  /** Writes with an unknown outcome, and those of them that no run has ended with yet. */
  unsure: PastCall[];
  untold: PastCall[];
  /** By counter, what has been sent under the conversation's own limits. */
  counts: Map<string, number>;
  alwaysAllowed: Map<string, Decision>;
  toolsUsed: Set<string>;
  /** How the last run ended, until the next one does something. */
  outcome?: Outcome;
}

export const newJob = (): Job => ({
  ...noSpending(),
  described: false,
  replies: 0,
  calls: [],
  unknown: [],
  answer: "",
});
export const noTries = (): Tries => ({ retries: 0, overflows: 0, discards: 0, pauses: 0, cutOffs: 0, mends: 0 });

export function newState(): State {
  return {
    ...noSpending(),
    id: "",
    vars: {},
    startedAt: 0,
    settings: { model: "", maxResultChars: 0, deny: [] },
    tools: new Map(),
    search: false,
    without: new Set(),
    suspects: [],
    messages: [],
    prompts: [],
    job: newJob(),
    open: [],
    callIds: new Set(),
    tries: noTries(),
    raised: false,
    spent: {},
    cycles: 0,
    rounds: 0,
    roundsAtEnd: 0,
    contextTokens: 0,
    media: { count: 0, pixels: 0 },
    wholes: new Map(),
    writes: [],
    unsure: [],
    untold: [],
    counts: new Map(),
    alwaysAllowed: new Map(),
    toolsUsed: new Set(),
  };
}

export const UNALLOWED: Hold = { why: "write", reason: "is a write that is not allowed" };

export const bare = ({ id, name, input }: Call): Call => ({ id, name, input });

export const sameCall = (a: Omit<Call, "id">, b: Omit<Call, "id">): boolean =>
  a.name === b.name && isDeepStrictEqual(a.input, b.input);

export const modelOf = ({ job, settings }: State): string => job.model ?? settings.model;

export const isPaused = ({ stop_reason }: Message): boolean => ["pause_turn", "compaction"].includes(stop_reason ?? "");

/** Its calls are whole. Some gateways end every reply with `end_turn`. */
export const isWhole = ({ stop_reason }: Message): boolean => stop_reason === "tool_use" || stop_reason === "end_turn";

export const isOverflow = ({ failure, discarded }: EntryOf<"response">): boolean =>
  failure?.kind === "too_long" || failure?.kind === "too_large" || discarded === "context_full";

/** The newest request is in a Message Batch, and its reply is still to be collected. */
export const isQueued = ({ request }: State): boolean => !!request?.batched && !request.answered;

export const serverOrigin = ({ toolset, tools }: State, { name }: Call): string | undefined =>
  toolset?.origins?.[tools.get(name)?.server ?? ""];

/** A rule's yes holds only for the moment that it is given. */
export const approvalOf = ({ decision }: OpenCall): Decision | undefined =>
  decision && decision.verdict !== "no" && decision.how !== "rule" ? decision : undefined;

export const repeatsUnknown = ({ unsure }: State, call: Call): boolean =>
  unsure.some((past) => past.found !== "not_done" && sameCall(past, call));

/** The calls that a person was asked about, and has not yet decided. */
export const waitingCalls = ({ open }: State): OpenCall[] =>
  open.filter((call) => call.shown && !call.decision && !call.started && !call.result);

export const ticketOf = ({ id, hold }: OpenCall): string => hold?.ticket ?? id;

/** The writes to check on: those with an unknown outcome, and any that was sent and has no result. */
export const uncheckedWrites = ({ unsure, open }: State): Call[] =>
  [...unsure.filter(({ found }) => !found), ...open.filter(({ started, result }) => started === "write" && !result)]
    .map(bare);

export function totalsOf(state: State): Totals {
  const { startedAt, prompts, cycles, costUsd, spent, toolsUsed, home, agent, key, batch, served } = state;
  const isLive = home !== "trial" && home !== "replay";
  return {
    ...defined({ home, agent, key, batch, served }),
    startedAt,
    prompt: clip(prompts[0] ?? "", 200),
    cycles,
    costUsd,
    spent: { ...spent },
    tools: [...toolsUsed],
    waiting: isLive && waitingCalls(state).length > 0,
    unknown: isLive ? uncheckedWrites(state).length : 0,
  };
}

export const callsOf = ({ content }: Message): Call[] =>
  content.flatMap((block) =>
    block.type === "tool_use" ? [{ id: block.id, name: block.name, input: block.input as JsonObject }] : []
  );
