import { sameJson } from "../base/json.ts";
import { rulesOf, withoutDenied } from "../rules/rule.ts";
import { Body } from "./body.ts";
import type { Entry, Event, Settings } from "./events.ts";
import { apply } from "./fold.ts";
import type { Ports } from "./ports.ts";
import { needsSearch } from "./request.ts";
import { newState, type State } from "./state.ts";
import type { Toolset } from "./toolset.ts";

/** Sees each event after the state has moved on. One that throws does not stop the run. */
export type View = (entry: Entry, state: State) => void;

/** Conversations that share their tools and denials share what is left, and so all that is cached by it. */
const offerings = new WeakMap<Toolset, { denials: string; offered: Toolset }>();

/** A conversation's state, and the only way to change it: by recording an event. */
export class Recorder {
  readonly state: State = newState();
  readonly body: Body = new Body();
  readonly ports: Ports;
  readonly #views: View[];
  #adopted?: { toolset: Toolset; settings: Settings };

  constructor(ports: Ports, past: Iterable<Entry>, views: View[]) {
    this.ports = ports;
    this.#views = views;
    for (const entry of past) {
      apply(this.state, entry);
      if (entry.type === "request") this.body.apply(entry.body);
    }
  }

  record(event: Event): void {
    const entry: Entry = Object.assign({ type: event.type, at: this.ports.clock.now() }, event);
    this.ports.journal?.append(entry, this.state);
    apply(this.state, entry);
    this.show(entry);
  }

  /** Tells the views alone. */
  show(entry: Entry): void {
    for (const view of this.#views) {
      try {
        view(entry, this.state);
      } catch { /* the journal has the event, and any view can be made again from it */ }
    }
  }

  #offered(toolset: Toolset): { toolset: Toolset; search: boolean } {
    const { settings } = this.state;
    const rules = rulesOf(settings);
    const denials = JSON.stringify(rules);
    if (offerings.get(toolset)?.denials !== denials) {
      offerings.set(toolset, { denials, offered: withoutDenied(toolset, rules) });
    }
    const { offered } = offerings.get(toolset)!;
    return { toolset: offered, search: needsSearch(offered, settings.toolSearch) };
  }

  /** Whether Claude is already being offered just these tools. */
  offers(toolset: Toolset): boolean {
    const { state } = this;
    if (this.#adopted?.toolset === toolset && this.#adopted.settings === state.settings) return true;
    const offered = this.#offered(toolset);
    return !!state.toolset && offered.search === state.search && sameJson(offered.toolset, state.toolset);
  }

  adopt(toolset: Toolset): void {
    if (!this.offers(toolset)) this.record({ type: "tools", ...this.#offered(toolset) });
    this.#adopted = { toolset, settings: this.state.settings };
  }
}
