// The counts of shared limits, as append-only files that are read and added to under one lock.
import { rmSync, statSync } from "node:fs";
import { join } from "node:path";
import { allSettledOrThrow } from "../../base/abort.ts";
import { parseJson } from "../../base/json.ts";
import { ToolloopError } from "../../base/outcome.ts";
import { DAY_MS, dayOf } from "../../base/text.ts";
import { type Charge, type Counts, passes } from "../../loop/ports.ts";
import { linesOf, LineWriter } from "../../system/lines.ts";
import { withLock } from "../../system/lock.ts";
import { lostLease } from "../store.ts";
import { makeLogFolder } from "./folder.ts";

interface Counted {
  at: number;
  call: string;
  amount: number;
}

/** One counter. A daily one has a file for each day, so that old ones can go. */
class Tally {
  total = 0;
  readonly #stem: string;
  readonly #isDaily: boolean;
  /** In the order that they were counted. */
  readonly #counted = new Map<string, Counted>();
  readonly #bytesRead = new Map<string, number>();

  constructor(folder: string, { counter, per }: Charge) {
    this.#stem = join(folder, counter);
    this.#isDaily = per === "day";
  }

  #fileAt(at: number): string {
    return `${this.#stem}${this.#isDaily ? `.${dayOf(at)}` : ""}.jsonl`;
  }

  has(call: string, amount: number): boolean {
    return this.#counted.has(`${call} ${amount}`);
  }

  /** Takes in what has been added since the last look, and lets go of what is over a day old. */
  catchUp(now: number): void {
    for (const file of new Set([this.#fileAt(now - DAY_MS), this.#fileAt(now)])) {
      const from = this.#bytesRead.get(file) ?? 0;
      if ((statSync(file, { throwIfNoEntry: false })?.size ?? 0) <= from) continue;
      for (const line of linesOf(file, from)) {
        if (line.torn) break;
        const counted = parseJson(line.text) as Counted | undefined;
        if (!counted) {
          throw new ToolloopError("failed", `${file} is damaged, so its limit cannot be kept. Restore it from a copy.`);
        }
        this.#counted.set(`${counted.call} ${counted.amount}`, counted);
        this.total += counted.amount;
        this.#bytesRead.set(file, line.from + line.bytes);
      }
    }
    for (const [key, { at, amount }] of this.#isDaily ? this.#counted : []) {
      if (at > now - DAY_MS) break;
      this.#counted.delete(key);
      this.total -= amount;
    }
  }

  /** Gives the open file, for the caller to sync once the lock is free. */
  add(counted: Counted): LineWriter {
    const file = this.#fileAt(counted.at);
    if (this.#isDaily && !this.#bytesRead.has(file)) rmSync(this.#fileAt(counted.at - 2 * DAY_MS), { force: true });
    const writer = new LineWriter(file);
    writer.append(counted);
    return writer;
  }
}

export class FileCounts implements Counts {
  readonly #logDir: string;
  readonly #tallies = new Map<string, Tally>();

  constructor(logDir: string) {
    this.#logDir = logDir;
  }

  #tallyOf(folder: string, charge: Charge): Tally {
    if (!this.#tallies.has(charge.counter)) this.#tallies.set(charge.counter, new Tally(folder, charge));
    return this.#tallies.get(charge.counter)!;
  }

  async charge(call: string, charges: Charge[], mode: "peek" | "take" | "force"): Promise<number> {
    const folder = makeLogFolder(this.#logDir, "counts");
    const written: LineWriter[] = [];
    const refused = await withLock(makeLogFolder(this.#logDir, "locks"), "counts", "The limits' counts", (held) => {
      const at = Date.now();
      const tallies = charges.map((charge) => this.#tallyOf(folder, charge));
      for (const tally of tallies) tally.catchUp(at);
      const passed = charges.findIndex(({ amount, max }, index) =>
        !tallies[index].has(call, amount) && passes(tallies[index].total, amount, max)
      );
      if (mode === "peek" || mode === "take" && passed >= 0) return passed;
      for (const [index, { amount }] of charges.entries()) {
        if (tallies[index].has(call, amount)) continue;
        written.push(tallies[index].add({ at, call, amount }));
        tallies[index].catchUp(at); // two rules may share a counter
      }
      // A process that was paused here may have counted on a total that is no longer true.
      if (!held.isHeld()) throw lostLease("the limits' counts", this.#logDir);
      return passed;
    });
    await allSettledOrThrow(written.map((writer) => writer.sync().finally(() => writer.close())));
    return refused;
  }
}
