import { allSettledOrThrow } from "../base/abort.ts";
import { textBlock } from "../base/content.ts";
import type { Secret } from "../base/credentials.ts";
import { usageError } from "../base/outcome.ts";
import { type Scrub, scrubber, scrubBlocks } from "../base/secrets.ts";
import type { CallResult } from "../loop/events.ts";
import { cap, PAGER } from "../loop/pager.ts";
import type { Call, Group, Tools } from "../loop/ports.ts";
import { UNKNOWN_OUTCOME } from "../loop/schedule.ts";
import { failedOutput, type Notice, type Progress, type Toolset, type ToolSource } from "../loop/toolset.ts";

/** The live Tools port: several sources as one, with each result masked and capped once. Conversations can share it. */
export class Toolbox implements Tools {
  readonly #sources: ToolSource[];
  readonly #secrets: readonly Secret[];
  #merged?: { parts: Toolset[]; toolset: Toolset; owners: Map<string, ToolSource> };
  #scrubber?: { count: number; scrub: Scrub };
  #listed = false;

  constructor(sources: ToolSource[], secrets: readonly Secret[]) {
    this.#sources = sources;
    this.#secrets = secrets;
  }

  readonly scrub: Scrub = (value) => {
    const lists = [this.#secrets, ...this.#sources.map((source) => source.secrets?.() ?? [])];
    const count = lists.reduce((sum, { length }) => sum + length, 0);
    if (this.#scrubber?.count !== count) this.#scrubber = { count, scrub: scrubber(lists.flat()) };
    return this.#scrubber.scrub(value);
  };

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

  async confirms(server: string): Promise<boolean> {
    return await this.#sources.find((source) => source.confirms)!.confirms!(server);
  }

  listen(listener: (notice: Notice) => void): () => void {
    const stops = this.#sources.map((source) => source.listen?.((notice) => listener(this.scrub(notice))));
    return () => stops.forEach((stop) => stop?.());
  }

  async run(group: Group): Promise<void> {
    await allSettledOrThrow(group.calls.map(async (call) => {
      const result = await this.#call(call, group);
      // A read that was cancelled is simply made again if the run is resumed.
      if (group.write || !group.signal.aborted || result.status === "ok") group.onResult(result);
    }));
  }

  async #call(call: Call, { write, vars, signal, maxResultChars, onProgress }: Group): Promise<CallResult> {
    const { id, name, input } = call;
    const startedAt = performance.now();
    const context = { id, vars, signal, onProgress: (progress: Progress) => onProgress?.(call, this.scrub(progress)) };
    const output = await this.#merged?.owners.get(name)?.call(name, input, context, write) ??
      failedOutput(`The tool ${name} is no longer available.`);
    const ms = Math.round(performance.now() - startedAt);
    const content = scrubBlocks(output.content, this.scrub);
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
    // Only servers have more to say than their tools.
    this.#merged = { parts, owners, toolset: { ...Object.assign({}, ...parts), tools } };
    return this.#merged.toolset;
  }
}
