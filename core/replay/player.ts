// The Model and Tools ports, answered from a journal.
import { Buffer } from "node:buffer";
import { textOf } from "../base/content.ts";
import { ToolloopError } from "../base/outcome.ts";
import { traitsOf } from "../claude/models.ts";
import { Body } from "../loop/body.ts";
import type { Attempt, CallResult, Entry, EntryOf } from "../loop/events.ts";
import { withoutThinking } from "../loop/history.ts";
import type { Verdict } from "../loop/loop.ts";
import type { Call, Group, Model, ModelTraits, SendOptions, Tools } from "../loop/ports.ts";
import type { Toolset } from "../loop/toolset.ts";
import { Comparer, type Difference } from "./compare.ts";
import { type Beat, isBeat, type Take } from "./tape.ts";

export const differs = (message: string): ToolloopError => new ToolloopError("differs", message);

/** Watches the replay of the calls that the record says were sent. */
export interface Witness {
  tools(recorded: Toolset): Promise<void>;
  call(call: Call, recorded: CallResult, signal: AbortSignal): Promise<void>;
}

export class Player implements Model, Tools {
  readonly differences: Difference[] = [];
  readonly #requests: EntryOf<"request">[];
  readonly #decisions = new Map<string, EntryOf<"decision">>();
  readonly #witness?: Witness;
  readonly #recordedBody = new Body();
  #applied = 0;
  #beats: Beat[] = [];
  #played = 0;
  #results = new Map<string, EntryOf<"tool_result">>();
  #stop = new AbortController();

  constructor(entries: Entry[], witness?: Witness) {
    this.#requests = entries.filter((entry) => entry.type === "request");
    for (const entry of entries) if (entry.type === "decision") this.#decisions.set(entry.id, entry);
    this.#witness = witness;
  }

  /** Gives a signal that aborts when the take has been played, which is where its run was cut short, if it was. */
  load({ beats }: Take): AbortSignal {
    this.#beats = beats;
    this.#played = 0;
    this.#results = new Map(beats.flatMap(({ entry }) => entry.type === "tool_result" ? [[entry.id, entry]] : []));
    this.#stop = new AbortController();
    return this.#stop.signal;
  }

  get finished(): boolean {
    return this.#played >= this.#beats.length;
  }

  /** A view of the replay's own events. */
  readonly follow = (entry: Entry): void => {
    const passedOver = entry.type === "tool_result" && !this.#results.has(entry.id);
    if (isBeat(entry) && !passedOver) this.#played++;
    else if (entry.type !== "prompt") return;
    if (this.finished) this.#stop.abort(new ToolloopError("stopped", "The record ends here."));
  };

  readonly approve = ({ id }: Call): Verdict => {
    const decision = this.#decisions.get(id);
    return decision?.verdict === "no" ? { reject: decision.reason ?? "" } : true;
  };

  traits(model: string): ModelTraits {
    return traitsOf(model, {});
  }

  send(body: Uint8Array, { onText }: SendOptions): Promise<Attempt> {
    const { entry, requests } = this.#beats[this.#played];
    if (entry.type !== "response") throw differs(`The loop made a request where the record has a ${entry.type}.`);
    while (this.#applied < requests) this.#recordedBody.apply(this.#requests[this.#applied++].body);
    if (!this.differences.length && !this.#recordedBody.bytes.equals(body)) {
      this.#compareRequests(body, this.#requests[requests - 1].cycle);
    }
    const { http, message, failure, costUsd, unreadable } = entry;
    if (message && !entry.discarded) onText?.(textOf(message.content, ""));
    return Promise.resolve({ http, message, failure, costUsd, unreadable });
  }

  /** Only the messages count, so that a journal stays a good test when toolloop's own parameters change. */
  #compareRequests(body: Uint8Array, cycle: number): void {
    const [recorded, replayed] = [this.#recordedBody.bytes, Buffer.from(body)].map((bytes) => {
      try {
        return withoutThinking(JSON.parse(bytes.toString()).messages);
      } catch {
        return "a body that is not JSON";
      }
    });
    this.differences.push(
      ...new Comparer().values(`The request of cycle ${cycle} has other messages`, recorded, replayed),
    );
  }

  async list(): Promise<Toolset> {
    const toolset = (this.#beats[this.#played] ?? this.#beats.at(-1))?.toolset ?? { tools: [] };
    await this.#witness?.tools(toolset);
    return toolset;
  }

  async run({ calls, signal, onResult }: Group): Promise<void> {
    if (!calls.some(({ id }) => this.#results.has(id))) throw differs(`The record has no result for ${calls[0].name}.`);
    for (const call of calls) {
      if (!this.#results.has(call.id)) continue;
      const { type: _, at: __, ...result } = this.#results.get(call.id)!;
      await this.#witness?.call(call, result, signal);
      onResult(result);
    }
  }

  scrub<T>(value: T): T {
    return value;
  }
}
