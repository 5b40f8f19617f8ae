// The Model and Tools ports, answered from a journal. toolloop's own choices, such as when to summarise, follow the
// record too, so that a journal stays a good test when those change.
import { Buffer } from "node:buffer";
import { blocksOf, replyText } from "../base/content.ts";
import { fieldsOf, parseJson, sameJson } from "../base/json.ts";
import type { Scrub } from "../base/secrets.ts";
import { traitsOf } from "../claude/models.ts";
import { Body } from "../loop/body.ts";
import type { Attempt, CallResult, Discard, Entry, EntryOf } from "../loop/events.ts";
import { withoutThinking } from "../loop/history.ts";
import type { Call, Group, Model, ModelTraits, RequestBody, SendOptions, Tools } from "../loop/ports.ts";
import { bare } from "../loop/state.ts";
import { endAs, type Step, toRecord } from "../loop/step.ts";
import type { Toolset } from "../loop/toolset.ts";
import { Comparer, type Difference } from "./compare.ts";

/** Stands in for the recorded tools, and may give today's in their place. */
export interface Witness {
  tools(recorded: Toolset): Promise<Toolset>;
  call(call: Call, recorded: CallResult, group: Group): Promise<CallResult>;
}

/** Passing failures and wrong guesses at the tools changed nothing, so they are not played again. */
const changedNothing = ({ discarded, failure }: EntryOf<"response">): boolean =>
  discarded === "stale_tools" || failure?.kind === "transient" || failure?.kind === "aborted";

const isAside = ({ type }: Entry): boolean => type === "warning" || type === "server" || type === "read_ahead";

export class Player implements Model, Tools {
  readonly differences: Difference[] = [];
  readonly scrub: Scrub = (value) => value;
  /** When the event that is being played happened. */
  now = 0;
  readonly #entries: Entry[];
  readonly #witness?: Witness;
  readonly #recordedBody = new Body();
  #at = 0;
  #toolset: Toolset = { tools: [] };
  #witnessed?: { recorded: Toolset; given: Toolset };
  #request?: EntryOf<"request">;
  #response?: EntryOf<"response">;
  #results: EntryOf<"tool_result">[] = [];
  #isEnded = false;
  #comparesRequests = true;

  constructor(entries: Entry[], witness?: Witness) {
    this.#entries = entries.filter((entry) => !isAside(entry) || entry.type === "server" && entry.elicited);
    this.#witness = witness;
  }

  readonly next = (): Step => {
    while (this.#at < this.#entries.length) {
      const step = this.#stepFor(this.#entries[this.#at++]);
      if (step) return step;
    }
    return endAs("stopped");
  };

  #stepFor(entry: Entry): Step | undefined {
    const { at, ...event } = entry;
    const wasEnded = this.#isEnded;
    this.now = at;
    this.#isEnded = entry.type === "end";
    // The loop records these itself, when it next asks for the tools.
    if (entry.type === "tools") return void (this.#toolset = entry.toolset);
    if (entry.type === "tool_call") return this.#callsFrom(entry);
    if (entry.type === "request") {
      this.#request = entry;
      return void this.#recordedBody.apply(entry.body);
    }
    if (entry.type === "response") {
      this.#response = entry;
      return changedNothing(entry) ? undefined : { do: "request", summarises: this.#request?.summarises };
    }
    return wasEnded && this.#isEnded ? undefined : toRecord(event);
  }

  /** The calls that were sent together with this one. Their results are taken out of the record, for `run` to give. */
  #callsFrom(first: EntryOf<"tool_call">): Step {
    const entries = this.#entries;
    const calls = [first];
    while (!first.write && entries[this.#at]?.type === "tool_call") {
      calls.push(entries[this.#at++] as EntryOf<"tool_call">);
    }
    this.#results = [];
    for (let at = this.#at; at < entries.length && ["tool_result", "server"].includes(entries[at].type);) {
      const entry = entries[at];
      if (entry.type === "tool_result" && calls.some(({ id }) => id === entry.id)) {
        this.#results.push(...entries.splice(at, 1) as typeof entry[]);
      } else at++;
    }
    return { do: "run", write: first.write, calls: calls.map((call) => ({ ...bare(call), charges: [] })) };
  }

  readonly whyDiscard = (): Discard | undefined => this.#response!.discarded;

  readonly cachesHistory = (): boolean => this.#request!.body.add.includes('"ephemeral"}}]}],"model":');

  resolve(model: string): string {
    return model;
  }

  traits(model: string): ModelTraits {
    return traitsOf(model, {});
  }

  send({ bytes }: RequestBody, { onText }: SendOptions): Promise<Attempt> {
    if (this.#comparesRequests && !this.#recordedBody.bytes.equals(bytes)) this.#compareRequests(bytes);
    const { http, message, failure, costUsd, unreadable, renamed, startTokens, discarded } = this.#response!;
    if (message && !discarded) onText?.(replyText(message.content));
    return Promise.resolve({
      http: { ...http, body: undefined },
      message,
      failure,
      costUsd,
      unreadable,
      renamed,
      startTokens,
    });
  }

  /** Only the messages count, and only the first request that differs, since each later one would too. */
  #compareRequests(bytes: Uint8Array): void {
    const [recorded, replayed] = [this.#recordedBody.bytes, Buffer.from(bytes)].map((body) => {
      const { messages } = fieldsOf(parseJson(body.toString().replaceAll(',"cache_control":{"type":"ephemeral"}', "")));
      return Array.isArray(messages)
        ? withoutThinking(messages).map((message) => ({ ...message, content: blocksOf(message) }))
        : "a body that is not JSON";
    });
    if (sameJson(recorded, replayed)) return;
    this.differences.push(
      ...new Comparer().values(`The request of cycle ${this.#request!.cycle} has other messages`, recorded, replayed),
    );
    this.#comparesRequests = !this.differences.length;
  }

  async list(): Promise<Toolset> {
    const recorded = this.#toolset;
    if (this.#witnessed?.recorded !== recorded) {
      this.#witnessed = { recorded, given: await this.#witness?.tools(recorded) ?? recorded };
    }
    this.#comparesRequests &&= this.#witnessed.given === recorded;
    return this.#witnessed.given;
  }

  async run(group: Group): Promise<void> {
    for (const { type: _, at, ...recorded } of this.#results) {
      const result = await this.#witness?.call(group.calls.find(({ id }) => id === recorded.id)!, recorded, group) ??
        recorded;
      // The history now differs from the record, on purpose.
      if (result !== recorded) this.#comparesRequests = false;
      this.now = at;
      group.onResult(result);
    }
  }
}
