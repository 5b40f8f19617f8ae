import { withoutDenied } from "../rules/globs.ts";
import { Body } from "./body.ts";
import type { Entry, Event } from "./events.ts";
import { apply } from "./fold.ts";
import type { Ports } from "./ports.ts";
import { needsSearch } from "./request.ts";
import { newState, type State } from "./state.ts";
import type { Toolset } from "./toolset.ts";

/** Sees each event after the state has moved on. One that throws does not stop the run. */
export type View = (entry: Entry, state: State) => void;

/** A conversation's state, and the only way to change it: by recording an event. */
export class Session {
  readonly state: State = newState();
  readonly body: Body = new Body();
  readonly ports: Ports;
  readonly #views: View[];
  #adopted?: { toolset: Toolset; deny: string[] };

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
    this.ports.journal?.append(entry);
    apply(this.state, entry);
    for (const view of this.#views) {
      try {
        view(entry, this.state);
      } catch { /* the journal has the event, and any view can be made again from it */ }
    }
  }

  /** Whether Claude is already being offered just these tools. */
  offers(toolset: Toolset): boolean {
    const { deny } = this.state.settings;
    if (this.#adopted?.toolset === toolset && this.#adopted.deny === deny) return true;
    return !!this.state.toolset && JSON.stringify(withoutDenied(toolset, deny)) === JSON.stringify(this.state.toolset);
  }

  adopt(toolset: Toolset): void {
    const { deny } = this.state.settings;
    if (!this.offers(toolset)) {
      const offered = withoutDenied(toolset, deny);
      this.record({ type: "tools", toolset: offered, search: needsSearch(offered) });
    }
    this.#adopted = { toolset, deny };
  }
}
