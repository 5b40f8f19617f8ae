// The tools that a set of servers had last time, so that the first requests need not wait for them to start.
import { readFileSync } from "node:fs";
import { sha256 } from "../base/hash.ts";
import { sameJson } from "../base/json.ts";
import { VERSION } from "../base/version.ts";
import type { Toolset } from "../loop/toolset.ts";
import { userFile, writeCache } from "../system/home.ts";
import type { ServerConfig } from "./config/entry.ts";
import type { ToolList } from "./supervisor.ts";

export interface Memory {
  toolset: Toolset;
  /** By server, a hash of its list. */
  lists: Record<string, string>;
}

export const hashOfList = (list: ToolList | undefined): string => sha256(JSON.stringify(list ?? null));

export class Remembered {
  readonly memory?: Memory;
  readonly #file: string;

  constructor(configs: ServerConfig[]) {
    this.#file = userFile("cache", "tools", `${sha256(JSON.stringify([VERSION, configs])).slice(0, 32)}.json`);
    try {
      const memory: Memory = JSON.parse(readFileSync(this.#file, "utf8"));
      if (memory.lists && memory.toolset.tools.every(({ definition }) => definition.name)) this.memory = memory;
    } catch { /* a first run, or a damaged cache */ }
  }

  /** With nothing it forgets: servers that failed may well fail again, and a request sent ahead would be wasted. */
  write(memory?: Memory): void {
    if (!sameJson(memory, this.memory)) writeCache(this.#file, JSON.stringify(memory ?? null));
  }
}
