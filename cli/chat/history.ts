// What has been typed in chats, for the arrow keys.
import { existsSync } from "node:fs";
import type { Scrub } from "../../core/base/secrets.ts";
import { readText } from "../../core/system/files.ts";
import { userFile, writeCache } from "../../core/system/home.ts";

const KEPT_LINES = 500;

export class InputHistory {
  /** Newest first. */
  readonly lines: string[];
  readonly #file?: string;
  readonly #scrub: Scrub;

  /** A chat that keeps no record leaves nothing here either. */
  constructor(lasts: boolean, scrub: Scrub) {
    this.#file = lasts ? userFile("data", "chat_history") : undefined;
    this.#scrub = scrub;
    this.lines = this.#stored();
  }

  add(line: string): void {
    if (!line.trim() || line === this.lines[0]) return;
    this.lines.unshift(line);
    // It is read again, because another chat may have added to it.
    if (this.#file) writeCache(this.#file, [this.#scrub(line), ...this.#stored()].slice(0, KEPT_LINES).join("\n"));
  }

  #stored(): string[] {
    return this.#file && existsSync(this.#file) ? readText(this.#file).split("\n") : [];
  }
}
