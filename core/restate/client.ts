// Submits runs to a Restate cluster through its ingress, and fetches their results and journals.
import process from "node:process";
import { systemClock } from "../base/abort.ts";
import { ToolloopError, usageError, wasAnswered, withCause } from "../base/outcome.ts";
import { gist } from "../base/text.ts";
import type { RunOptions } from "../loop/conversation.ts";
import type { Entry } from "../loop/events.ts";
import type { Result } from "../loop/result.ts";
import { isHttpUrl } from "../system/environment.ts";
import { type Job, keyOf, readPages, type Status, WORKFLOW } from "./protocol.ts";

const RETRIES = 5;
/** Under the five minutes after which runtimes and proxies give up on a silent request. */
const POLL_MS = 50_000;

export interface Latest extends Status {
  run: number;
}

export class Cluster {
  readonly #url: string;
  readonly #signal: AbortSignal;

  constructor(url: string, signal: AbortSignal) {
    if (!isHttpUrl(url)) {
      throw usageError("--cluster takes the address of Restate's ingress, such as http://127.0.0.1:8080.");
    }
    this.#url = url.replace(/\/$/, "");
    this.#signal = signal;
  }

  /** A conversation's newest run, if it has any. */
  async latest(id: string): Promise<Latest | undefined> {
    let latest: Latest | undefined;
    for (let run = 0; latest?.phase === "ended" || !run; run++) {
      const status = await this.#call<Status | null>(id, run, "status");
      if (!status) break;
      latest = { ...status, run };
    }
    return latest;
  }

  /** Submits the next run. The same one twice is harmless: Restate takes it once, and the second gives false. */
  async submit(id: string, run: number, job: Job): Promise<boolean> {
    return (await this.#call<{ status: string }>(id, run, "run/send", job)).status === "Accepted";
  }

  result(id: string, run: number, round: number): Promise<Result> {
    return this.#call(id, run, "result", round);
  }

  /** Goes on with a conversation that has begun, as `run --resume` would, to its next result. */
  async goOn(id: string, latest: Latest, job: Job, decision: RunOptions["decision"]): Promise<Result> {
    const { run, round, phase } = latest;
    if (decision) {
      await this.#call(id, run, "decide", { ...decision, round });
      return await this.result(id, run, round + 1);
    }
    if (job.prompt === undefined) {
      const result = await this.result(id, run, round);
      if (phase !== "ended" || wasAnswered(result.exit_code)) return result;
    } else if (phase !== "ended") {
      throw usageError(`${id} is still ${phase}. Let it end, or settle its calls, before a new prompt.`);
    }
    if (!await this.submit(id, run + 1, job) && job.prompt !== undefined) {
      throw usageError(`${id} has just been given another prompt.`);
    }
    return await this.result(id, run + 1, 0);
  }

  async journal(id: string): Promise<Entry[]> {
    const runs = ((await this.latest(id))?.run ?? -1) + 1;
    return await readPages(runs, (run, from) => this.#call(id, run, "journal", from));
  }

  async #call<T>(id: string, run: number, handler: string, input: unknown = null): Promise<T> {
    const token = process.env.TOOLLOOP_CLUSTER_TOKEN;
    const headers = { "content-type": "application/json", ...(token && { authorization: `Bearer ${token}` }) };
    for (let failures = 0;;) {
      const poll = new AbortController(), timer = setTimeout(() => poll.abort(), POLL_MS);
      const signal = AbortSignal.any([this.#signal, poll.signal]);
      try {
        const url = `${this.#url}/${WORKFLOW}/${encodeURIComponent(keyOf(id, run))}/${handler}`;
        const response = await fetch(url, { method: "POST", headers, body: JSON.stringify(input), signal });
        const text = await response.text();
        if (response.ok) return JSON.parse(text || "null");
        throw refusal(response.status, text);
      } catch (error) {
        this.#signal.throwIfAborted();
        if (error instanceof ToolloopError) throw error;
        if (poll.signal.aborted && handler === "result") continue;
        if (++failures > RETRIES) {
          const why = poll.signal.aborted ? "it does not answer" : withCause(error);
          const next = "Check the address, and that Restate and a worker are running.";
          throw new ToolloopError("failed", `The cluster at ${this.#url} cannot be used (${why}). ${next}`);
        }
        await systemClock.sleep(100 * 2 ** failures, this.#signal);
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
