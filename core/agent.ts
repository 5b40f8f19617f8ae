// An agent: one definition, with the client, the servers and the store that its conversations share.
import type { JsonObject } from "./base/json.ts";
import { outcomeOf, ToolloopError, usageError } from "./base/outcome.ts";
import { suggest } from "./base/text.ts";
import type { BatchOptions, RowResult } from "./batch/batch.ts";
import { Chat } from "./chat.ts";
import { combine, SETTING_NAMES } from "./definition.ts";
import type { CallResult } from "./loop/events.ts";
import { failedResult, type Result } from "./loop/result.ts";
import type { Vars } from "./loop/toolset.ts";
import { type AgentOptions, CODE_OPTIONS, type OpenOptions, type Prompt, type RunOptions } from "./options.ts";
import type { DirectOptions, Judgement, ToolReport } from "./tools/direct.ts";
import { type Variation, Wiring } from "./wiring.ts";

export type JobOptions<Output = unknown> = OpenOptions & RunOptions<Output>;

export class Agent implements AsyncDisposable {
  /** @internal */
  readonly wiring: Wiring;

  constructor(options: AgentOptions = {}) {
    const known = [...SETTING_NAMES, ...Object.keys(CODE_OPTIONS)];
    const stray = Object.keys(options).find((name) => !known.includes(name));
    if (stray) throw usageError(`An agent has no option "${stray}". ${suggest(stray, known)}`);
    this.wiring = new Wiring(options);
  }

  /** Reads an agent file. An option overrides the file's key, except that rules add up. */
  static async load(file: string, options: AgentOptions = {}): Promise<Agent> {
    const { readAgentFile } = await import("./agent_file/read.ts");
    return new Agent(overriding(await readAgentFile(file), options));
  }

  get name(): string | undefined {
    return this.wiring.options.name;
  }

  /** Opens a conversation, and holds it until it is closed. Throws `busy` while another process has it. */
  async chat(options: OpenOptions = {}, variation?: Variation): Promise<Chat> {
    const opening = await this.wiring.open(options, variation);
    try {
      return new Chat(opening);
    } catch (error) {
      await opening.release?.();
      throw error;
    }
  }

  /**
   * Does one job, on the agent's own prompt if none is given. With a key it starts that job, or goes on with it, or
   * gives its stored result. A failure is in the result, not thrown.
   */
  async run<Output = unknown>(prompt?: Prompt, options: JobOptions<Output> = {}): Promise<Result<Output>> {
    let chat: Chat | undefined;
    try {
      chat = await this.chat(options);
      return await chat.run(prompt, { once: options.key !== undefined, ...options });
    } catch (error) {
      if (!(error instanceof ToolloopError)) throw error;
      return failedResult(outcomeOf(error)) as Result<Output>;
    } finally {
      await chat?.close();
    }
  }

  /** Does one job for each row of a file, or for each set of variables. It yields their results in the rows' order. */
  async *batch(input: string | Iterable<Vars>, options: BatchOptions = {}): AsyncGenerator<RowResult, void> {
    const { Batch } = await import("./batch/batch.ts");
    yield* (await Batch.open(this, input, options)).inOrder();
  }

  /** The tools, and what the rules do to each. It starts the servers, and needs no key. */
  async tools(): Promise<ToolReport[]> {
    return await (await import("./tools/direct.ts")).reportTools(this.wiring);
  }

  /** Makes one call with no model. That is an approval in itself, so only a `deny` stops it. */
  async call(name: string, input: JsonObject = {}, options: DirectOptions = {}): Promise<CallResult> {
    return await (await import("./tools/direct.ts")).callDirectly(this.wiring, name, input, options);
  }

  /** What the rules would do with this call. Nothing is sent or counted. */
  async judge(name: string, input: JsonObject = {}, options: DirectOptions = {}): Promise<Judgement> {
    return await (await import("./tools/direct.ts")).judgeDirectly(this.wiring, name, input, options);
  }

  close(): Promise<void> {
    return this.wiring.close();
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }
}

/** A file's options with others over them. Its folder of logs is only a default, which a store replaces. */
export function overriding(
  { defaultLogDir, ...own }: AgentOptions & { defaultLogDir?: string },
  over: AgentOptions,
): AgentOptions {
  const options = combine<AgentOptions>(own, over);
  return options.store ? options : { ...options, logDir: options.logDir ?? defaultLogDir };
}
