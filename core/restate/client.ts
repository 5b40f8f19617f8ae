// Submits runs to a Restate cluster through its ingress, and fetches their results and journals.
import process from "node:process";
import { sleep } from "../base/abort.ts";
import { defined } from "../base/json.ts";
import { endingOf, ToolloopError, usageError, wasAnswered, withCause } from "../base/outcome.ts";
import { gist } from "../base/text.ts";
import type { Entry } from "../loop/events.ts";
import type { Result } from "../loop/result.ts";
import type { AgentOptions, Settlement } from "../options.ts";
import { systemUser } from "../rules/decisions.ts";
import { fetchPooled, isHttpUrl } from "../system/network.ts";
import { type ClusterJob, keyOf, readPages, type Status, WORKFLOW } from "./protocol.ts";

const RETRIES = 5;
const ANSWER_MS = 50_000;
/** A run that is killed or paused gives no result, so it is looked at this often while one is awaited. */
const WATCH_MS = { first: 2000, longest: 20_000 };
const STALL_MS = 60_000;

type Watching = Pick<AgentOptions, "stallMs" | "onEvent">;

export interface Latest extends Status {
  run: number;
  /** An operator has ended it, so it has no last result. */
  wasKilled?: boolean;
}

export class Cluster {
  readonly #url: string;
  readonly #signal: AbortSignal;
  readonly #watching: Watching;

  constructor(url: string, signal: AbortSignal, watching: Watching = {}) {
    if (!isHttpUrl(url)) {
      throw usageError("The cluster option takes the address of Restate's ingress, such as http://127.0.0.1:8080.");
    }
    this.#url = url.replace(/\/$/, "");
    this.#signal = signal;
    this.#watching = watching;
  }

  /** A conversation's newest run, if it has any. */
  async latest(id: string): Promise<Latest | undefined> {
    let latest: Latest | undefined;
    for (let run = 0; latest?.phase === "ended" || !run; run++) {
      let status = await this.#call<Status | null>(id, run, "status");
      if (!status) break;
      let wasKilled = status.phase !== "ended" && await this.#hasCompleted(status.invocation);
      if (wasKilled) {
        status = await this.#call<Status>(id, run, "status"); // it may have ended by itself just now
        wasKilled = status.phase !== "ended";
      }
      latest = wasKilled ? { ...status, run, phase: "ended", wasKilled } : { ...status, run };
    }
    return latest;
  }

  /** Submits the next run. The same one twice is harmless: Restate takes it once, and the second gives false. */
  async submit(id: string, run: number, job: ClusterJob): Promise<boolean> {
    return (await this.#call<{ status: string }>(id, run, "run/send", job)).status === "Accepted";
  }

  async result(id: string, run: number, round: number): Promise<Result> {
    let last = { steps: -1, at: 0 };
    for (let ms = WATCH_MS.first;; ms = Math.min(2 * ms, WATCH_MS.longest)) {
      const result = await this.#call<Result | undefined>(id, run, "result", round, ms);
      if (result) return result;
      const { invocation = "", phase } = await this.#call<Status | null>(id, run, "status") ?? {};
      if (phase !== "running") continue;
      if (await this.#hasCompleted(invocation) && (await this.latest(id))?.wasKilled) {
        throw new ToolloopError(
          "failed",
          "An operator has killed this run in Restate. Resume the conversation to go on from its record.",
        );
      }
      // The ingress does not tell a paused run from one that is in a long step.
      const steps = await this.#call<number>(id, run, "steps");
      if (steps !== last.steps) last = { steps, at: Date.now() };
      else if (Date.now() - last.at > (this.#watching.stallMs ?? STALL_MS)) {
        last.at = Infinity;
        const cause = "Restate may have paused it, by an operator's hand or after its workers kept failing";
        const text =
          `${id} is making no progress. ${cause}. If so, mend that and run: restate invocations resume ${invocation}`;
        this.#watching.onEvent?.({ type: "warning", at: Date.now(), text });
      }
    }
  }

  /** Goes on with a conversation that has begun, as a resumed run would, to its next result. */
  async goOn(id: string, latest: Latest, job: ClusterJob, decision: Settlement | undefined): Promise<Result> {
    const { run, round, phase, wasKilled } = latest;
    if (decision && wasKilled) {
      throw usageError(`An operator has killed the run of ${id}. Resume it, and its calls will wait again.`);
    }
    if (decision) {
      await this.#call(id, run, "decide", { by: systemUser(), ...defined(decision), round });
      return await this.result(id, run, round + 1);
    }
    if (job.prompt === undefined && !wasKilled) {
      const result = await this.result(id, run, round);
      if (phase !== "ended" || wasAnswered(endingOf(result))) return result;
    } else if (phase !== "ended") {
      throw new ToolloopError(
        phase === "running" ? "busy" : "usage",
        `${id} is still ${phase}. Let it end, or settle its calls, before a new prompt.`,
      );
    }
    if (!await this.submit(id, run + 1, job) && job.prompt !== undefined) {
      throw new ToolloopError("busy", `${id} has just been given another prompt.`);
    }
    return await this.result(id, run + 1, 0);
  }

  async journal(id: string): Promise<Entry[]> {
    const runs = ((await this.latest(id))?.run ?? -1) + 1;
    return await readPages(runs, (run, from) => this.#call(id, run, "journal", from));
  }

  async #hasCompleted(invocation: string): Promise<boolean> {
    return (await this.#request<{ stage: string }>(`restate/status/${encodeURIComponent(invocation)}`)).stage ===
      "completed";
  }

  #call<T>(id: string, run: number, handler: string, input: unknown = null, patienceMs?: number): Promise<T> {
    return this.#request(
      `${WORKFLOW}/${encodeURIComponent(keyOf(id, run))}/${handler}`,
      JSON.stringify(input),
      patienceMs,
    );
  }

  /** With `patienceMs`, no answer in that time gives undefined. */
  async #request<T>(path: string, body?: string, patienceMs?: number): Promise<T> {
    const token = process.env.TOOLLOOP_CLUSTER_TOKEN;
    const headers = { "content-type": "application/json", ...(token && { authorization: `Bearer ${token}` }) };
    for (let failures = 0;;) {
      const poll = new AbortController();
      const timer = setTimeout(() => poll.abort(), patienceMs ?? ANSWER_MS);
      const signal = AbortSignal.any([this.#signal, poll.signal]);
      try {
        const response = await fetchPooled(`${this.#url}/${path}`, {
          method: body ? "POST" : "GET",
          headers,
          body,
          signal,
        });
        const text = await response.text();
        if (response.ok) return JSON.parse(text || "null");
        throw refusal(response.status, text);
      } catch (error) {
        this.#signal.throwIfAborted();
        if (error instanceof ToolloopError) throw error;
        if (poll.signal.aborted && patienceMs) return undefined as T;
        if (++failures > RETRIES) {
          const why = poll.signal.aborted ? "it does not answer" : withCause(error);
          const next =
            "Check the address, and that Restate and a worker are running. A run that it took may still be going.";
          throw new ToolloopError(
            "failed",
            `The cluster at ${new URL(this.#url).origin} cannot be used (${why}). ${next}`,
          );
        }
        await sleep(100 * 2 ** failures, this.#signal);
      } finally {
        clearTimeout(timer);
      }
    }
  }
}

function refusal(status: number, text: string): Error {
  if (status === 409) return usageError("That call is not waiting for a decision.");
  if (status === 404) {
    return usageError('The cluster has no toolloop service. Start "toolloop worker", and register it with Restate.');
  }
  const message = `The cluster answered ${status}: ${gist(text, 300)}`;
  return status >= 500 || status === 429 ? new Error(message) : usageError(message);
}
