// Keys that are pressed while nothing is being asked. They must not land in a reply, or answer a question unread.
import process from "node:process";
import { isatty } from "node:tty";
import { sleep } from "../../core/base/abort.ts";

const CTRL_C = "\x03";
/** Someone who has pressed no key for this long has stopped typing. */
const PAUSE_MS = 700;

const ignore = () => {};

/** Takes each key as it is pressed, with no echo, until the function that it gives is called. */
export function listenToKeys(onKeys: (keys: string) => void): () => void {
  const { stdin } = process;
  // Once the terminal has been closed, changing its mode fails. The hang-up signal ends the process.
  stdin.off("error", ignore).on("error", ignore);
  stdin.setRawMode(true).setEncoding("utf8").on("data", onKeys).resume();
  return () => void stdin.off("data", onKeys).setRawMode(false).pause();
}

class Keyboard {
  #typedAhead = "";
  #pressedAt = 0;
  #onInterrupt?: () => void;
  #stopListening?: () => void;

  readonly #keep = (keys: string): void => {
    if (keys.includes(CTRL_C)) return void (this.#onInterrupt ? this.#onInterrupt() : process.emit("SIGINT"));
    this.#pressedAt = Date.now();
    this.#typedAhead += keys;
  };

  #listen(): void {
    this.#stopListening?.();
    this.#stopListening = listenToKeys(this.#keep);
  }

  /** While `work` runs, keys are kept and not echoed. */
  async holding<T>(onInterrupt: () => void, work: () => Promise<T>): Promise<T> {
    if (!isatty(0)) return await work();
    this.#onInterrupt = onInterrupt;
    this.#listen();
    try {
      return await work();
    } finally {
      this.#onInterrupt = undefined;
      this.#stopListening!();
    }
  }

  /** Asks a question, once the person has stopped typing something else. */
  async lend<T>(ask: () => Promise<T>): Promise<T> {
    this.#listen();
    do await sleep(50); while (Date.now() - this.#pressedAt < PAUSE_MS);
    this.#stopListening!();
    try {
      return await ask();
    } finally {
      if (this.#onInterrupt) this.#listen();
    }
  }

  takeTypedAhead(): string {
    const keys = this.#typedAhead;
    this.#typedAhead = "";
    return keys;
  }
}

export const keyboard = new Keyboard();
