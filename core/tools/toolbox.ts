import { textBlock } from "../base/content.ts";
import { usageError } from "../base/outcome.ts";
import { type Scrub, scrubber } from "../base/secrets.ts";
import type { CallResult } from "../loop/events.ts";
import { cap, PAGER } from "../loop/pager.ts";
import type { Call, Group, Tools } from "../loop/ports.ts";
import { UNKNOWN_OUTCOME } from "../loop/schedule.ts";
import type { Notice, Toolset, ToolSource } from "../loop/toolset.ts";
import { failedOutput } from "./functions.ts";

/** The live Tools port: several sources as one, with each result masked and capped once. Conversations can share it. */
export class Toolbox implements Tools {
  readonly #sources: ToolSource[];
  readonly #secrets: string[];
  #merged?: { parts: Toolset[]; toolset: Toolset; owners: Map<string, ToolSource> };
  #scrubber?: { count: number; scrub: Scrub };
  #listed = false;

  constructor(sources: ToolSource[], secrets: string[]) {
    this.#sources = sources;
    this.#secrets = secrets;
  }

  scrub<T>(value: T): T {
    const secrets = this.#secrets.concat(...this.#sources.map((source) => source.secrets?.() ?? []));
    if (this.#scrubber?.count !== secrets.length) this.#scrubber = { count: secrets.length, scrub: scrubber(secrets) };
    return this.#scrubber.scrub(value);
  }

  async list(): Promise<Toolset> {
    try {
      return this.#merge(await Promise.all(this.#sources.map((source) => source.list())));
    } finally {
      this.#listed = true;
    }
  }

  remembered(): Toolset | undefined {
    if (this.#listed) return undefined;
    const parts = this.#sources.map((source) => source.remembered?.());
    return parts.length && parts.every((part) => part !== undefined) ? this.#merge(parts) : undefined;
  }

  listen(listener: (notice: Notice) => void): () => void {
    const stops = this.#sources.map((source) => source.listen?.((notice) => listener(this.scrub(notice))));
    return () => stops.forEach((stop) => stop?.());
  }

  async run(group: Group): Promise<void> {
    const ends = await Promise.allSettled(group.calls.map(async (call) => {
      const result = await this.#call(call, group);
      // A read that was cancelled is simply made again if the run is resumed.
      if (group.write || !group.signal.aborted || result.status === "ok") group.onResult(result);
    }));
    for (const end of ends) if (end.status === "rejected") throw end.reason;
  }

  async #call(call: Call, { write, signal, maxResultChars, onProgress }: Group): Promise<CallResult> {
    const { id, name, input } = call, startedAt = performance.now(), source = this.#merged?.owners.get(name);
    const output =
      await source?.call(name, input, { id, signal, onProgress: (p) => onProgress?.(call, this.scrub(p)) }) ??
        failedOutput(`The tool ${name} is no longer available.`);
    const ms = Math.round(performance.now() - startedAt);
    const content = output.content.map((block) => block.type === "text" ? textBlock(this.scrub(block.text)) : block);
    const unknown = write && output.status === "unknown";
    if (unknown) content.unshift(textBlock(UNKNOWN_OUTCOME));
    const status = output.status === "unknown" && !unknown ? "error" : output.status;
    const { raw, imagePixels } = output;
    return { id, name, status, ms, ...cap(id, content, maxResultChars), raw: raw && this.scrub(raw), imagePixels };
  }

  #merge(parts: Toolset[]): Toolset {
    if (this.#merged?.parts.every((part, at) => part === parts[at])) return this.#merged.toolset;
    const owners = new Map<string, ToolSource>();
    const tools = parts.flatMap((part, at) =>
      part.tools.map((tool) => {
        const { name } = tool.definition;
        if (owners.has(name) || name === PAGER.name) throw usageError(`Two tools are named ${name}. Rename one.`);
        owners.set(name, this.#sources[at]);
        return tool;
      })
    );
    const instructions = parts.flatMap((part) => part.instructions ?? []).join("\n\n") || undefined;
    this.#merged = { parts, owners, toolset: { tools, instructions } };
    return this.#merged.toolset;
  }
}
