// What a server says besides its results: its log, and its questions to the user.
import type { ElicitRequest, ElicitResult } from "@modelcontextprotocol/client";
import type { Scrub } from "../base/secrets.ts";
import { clip } from "../base/text.ts";
import type { Notice, ServerOutput } from "../loop/toolset.ts";

const LOG_TAIL_LINES = 12;

export interface VoiceOptions {
  /** Answers a server's question to the user. Without it, every question is declined. */
  onElicit?(server: string, request: ElicitRequest["params"]): Promise<ElicitResult>;
  /** Only one conversation uses these servers, so what they write can go in its record. */
  exclusive?: boolean;
}

export class Voice {
  /** For each call in flight, the pages that the server has asked the user to open. */
  readonly inFlight: Set<string[]> = new Set();
  readonly #server: string;
  readonly #options: VoiceOptions;
  readonly #notify: (notice: Notice) => void;
  #questions = 0;
  #logTail: string[] = [];

  constructor(server: string, options: VoiceOptions, notify: (notice: Notice) => void) {
    this.#server = server;
    this.#options = options;
    this.#notify = notify;
  }

  get isAsking(): boolean {
    return this.#questions > 0;
  }

  async elicit(request: ElicitRequest["params"]): Promise<ElicitResult> {
    const server = this.#server;
    const page = request.mode === "url" ? request.url : undefined;
    this.#questions++;
    try {
      const answer = await this.#options.onElicit?.(server, request) ?? { action: "decline" as const };
      // With several calls in flight nobody can tell whose question it is, and the page may be private.
      const isClearWhose = this.inFlight.size === 1 || this.#options.exclusive;
      if (page && answer.action !== "accept" && isClearWhose) this.inFlight.forEach((pages) => pages.push(page));
      const text = `Asked "${request.message}"${page ? ` at ${page}` : ""}: ${answer.action}`;
      const elicited = { question: request.message, answer };
      this.#notify({ type: "server", server, stream: "status", text, elicited });
      return answer;
    } finally {
      this.#questions--;
    }
  }

  warn(text: string): void {
    this.#notify({ type: "warning", text: `Server "${this.#server}": ${text}` });
  }

  log(stream: ServerOutput["stream"], text: string): void {
    // Stack frames would push the error itself out of view.
    const lines = text.split("\n").filter((line) => line.trim() && !/^\s+at /.test(line));
    this.#logTail = [...this.#logTail, ...lines.slice(-LOG_TAIL_LINES)].slice(-LOG_TAIL_LINES);
    this.#notify({ type: "server", server: this.#server, stream, text });
  }

  lastWords(scrub: Scrub): string {
    const lines = this.#logTail.map((line) => `\n  | ${clip(scrub(line), 300)}`);
    return lines.length ? ` It last wrote:${lines.join("")}` : "";
  }
}
