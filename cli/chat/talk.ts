// What lasts from turn to turn in a terminal chat.
import type { Agent } from "../../core/agent.ts";
import type { Block } from "../../core/base/content.ts";
import { endingOf } from "../../core/base/outcome.ts";
import { fill } from "../../core/base/template.ts";
import type { Chat } from "../../core/chat.ts";
import { Budget } from "../../core/loop/budget.ts";
import type { Vars } from "../../core/loop/toolset.ts";
import { type OpenOptions, withAttachments } from "../../core/options.ts";
import { attachment } from "../../core/tools/media.ts";
import { costLine, type TerminalView } from "../../core/views/terminal/view.ts";
import type { Flags } from "../flags.ts";
import { openChat } from "../session.ts";
import { interruption, stopper } from "../signals.ts";
import { keyboard } from "../ui/keyboard.ts";
import { complain, screen } from "../ui/report.ts";

export class Talk {
  readonly agent: Agent;
  /** Aborts when the person leaves, or the process is told to. */
  readonly ended: AbortController = stopper(undefined, () => this.#cancelTurn());
  chat!: Chat;
  /** Files that go with the next message. */
  attachments: Block[];
  readonly #vars?: Vars;
  readonly #view: TerminalView;
  /** One for the whole chat. The other limits are on each turn. */
  readonly #budget: Budget;
  #turn?: AbortController;

  constructor(agent: Agent, { vars, attach = [] }: Flags<"chat">, view: TerminalView) {
    this.agent = agent;
    this.attachments = attach.map((file) => attachment(file));
    this.#vars = vars;
    this.#view = view;
    this.#budget = new Budget(agent.wiring.options.maxBudgetUsd);
  }

  /** The agent has a prompt of its own, and was given variables for it. */
  get startsFromTemplate(): boolean {
    return this.#vars !== undefined && this.agent.wiring.options.prompt !== undefined &&
      !this.chat.state.prompts.length;
  }

  async open(options: OpenOptions): Promise<void> {
    await this.chat?.close();
    const watching = { view: this.#view, interrupt: () => this.#cancelTurn() };
    this.chat = await openChat(this.agent, { vars: this.#vars, ...options }, watching);
  }

  /** With no message, the unfinished job goes on. */
  async say(given?: string): Promise<void> {
    const message = given ??
      (this.startsFromTemplate ? fill(this.agent.wiring.options.prompt, this.#vars!) : undefined);
    const prompt = message && await withAttachments(message, [], this.attachments.splice(0));
    this.#turn = new AbortController();
    const signal = AbortSignal.any([this.#turn.signal, this.ended.signal]);
    const result = await keyboard.holding(
      () => this.#cancelTurn(),
      () => this.chat.run(prompt, { maxBudgetUsd: this.#budget, signal }),
    );
    this.#turn = undefined;
    if (endingOf(result) === "interrupted") {
      screen.note("\rCancelled. The conversation is kept, and /continue goes on.", "dim");
    } else if (result.error) complain(result.error);
    else screen.note(costLine(result, screen.width), "dim");
  }

  #cancelTurn(): boolean {
    this.#turn?.abort(interruption());
    return this.#turn !== undefined;
  }
}
