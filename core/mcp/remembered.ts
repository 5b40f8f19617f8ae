// The tools that a set of servers had last time, so that the first request need not wait for them to start.
import { readFileSync } from "node:fs";
import { sha256 } from "../base/hash.ts";
import { VERSION } from "../base/version.ts";
import type { Toolset } from "../loop/toolset.ts";
import { userFile, writePrivate } from "../system/home.ts";
import type { ServerConfig } from "./config/entry.ts";

export class Remembered {
  readonly #file: string;
  #json?: string;

  constructor(configs: ServerConfig[]) {
    const key = sha256(JSON.stringify([VERSION, configs])).slice(0, 32);
    this.#file = userFile("cache", "tools", `${key}.json`);
  }

  read(): Toolset | undefined {
    try {
      this.#json = readFileSync(this.#file, "utf8");
      const toolset: Toolset = JSON.parse(this.#json);
      return toolset.tools.every(({ definition }) => definition.name) ? toolset : undefined;
    } catch {
      return undefined; // a first run, or a damaged cache
    }
  }

  /** With no toolset it forgets: servers that failed may well fail again, and a request sent ahead would be wasted. */
  write(toolset?: Toolset): void {
    const json = JSON.stringify(toolset ?? null);
    try {
      if (json !== (this.#json ?? "null")) writePrivate(this.#file, json);
    } catch { /* a home that is read-only costs only speed */ }
  }
}
