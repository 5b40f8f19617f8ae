// The terminal: colour, and a status line that gets out of the way of all other output.
import process from "node:process";
import { setImmediate } from "node:timers";
import { isatty } from "node:tty";
import { styleText } from "node:util";

const FRAMES = "⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏";

export type Style = "bold" | "dim" | "italic" | "underline" | "red" | "green" | "yellow" | "cyan";
export type Paint = (style: Style, text: string) => string;

const isTerminal = (fd: number): boolean => isatty(fd) && process.env.TERM !== "dumb";

export function painter(fd: 1 | 2): Paint {
  const coloured = isTerminal(fd) && !process.env.NO_COLOR;
  return (style, text) => coloured ? styleText(style, text, { validateStream: false }) : text;
}

const write = (stream: NodeJS.WriteStream, text: string): Promise<Error | undefined> =>
  new Promise<Error | null | undefined>((written) => stream.write(text, written)).then(
    (error) => error ?? undefined,
    (error) => error,
  );

/** Everything here takes text that is already printable. */
export class Screen {
  readonly paint: Paint = painter(2);
  readonly streams: boolean = isatty(1);
  readonly #isWatched = isatty(2);
  readonly #animates = isTerminal(2);
  #status?: () => string;
  #timer?: ReturnType<typeof setInterval>;
  #drawn = false;
  #midLine = false;
  #lent = false;
  #notes = "";
  #lost?: Error;
  #written?: Promise<unknown>;
  #noted?: Promise<unknown>;

  constructor() {
    // A reader that leaves early, such as `head`, must not stop a run in the middle of a write.
    process.stdout.on("error", (error) => this.#lost ??= error);
    process.stderr.on("error", () => {});
  }

  /** Waits until all output has left the process. Gives the error if some of standard output was lost. */
  async delivered(): Promise<Error | undefined> {
    this.#writeNotes();
    await Promise.all([this.#written, this.#noted]);
    return this.#lost;
  }

  get width(): number {
    return (this.#animates && process.stderr.columns || this.streams && process.stdout.columns) || 100;
  }

  /** Part of the answer, on standard output. */
  out(text: string): void {
    if (!text) return;
    this.#writeNotes();
    this.#erase();
    this.#written = write(process.stdout, text).then((error) => this.#lost ??= error);
    this.#midLine = this.streams && !text.endsWith("\n");
  }

  /** A line on standard error. */
  note(text: string, style?: Style): void {
    if (this.#midLine) this.out("\n");
    this.#erase();
    const isFirst = !this.#notes;
    this.#notes += `${style ? this.paint(style, text) : text}\n`;
    // Where nobody is watching, the next request need not wait for this.
    if (this.#isWatched) this.#writeNotes();
    else if (isFirst) setImmediate(() => this.#writeNotes());
  }

  #writeNotes(): void {
    if (this.#notes) this.#noted = write(process.stderr, this.#notes);
    this.#notes = "";
  }

  /** Shows a spinner beside what `describe` says, on a terminal. With nothing, takes it away. */
  status(describe?: () => string): void {
    if (!this.#animates) return;
    this.#status = describe;
    if (describe) this.#timer ??= setInterval(() => this.#draw(), 80).unref();
    else {
      clearInterval(this.#timer);
      this.#timer = undefined;
      this.#erase();
    }
  }

  /** Keeps the status line away while something else has the terminal. */
  async without<T>(use: () => Promise<T>): Promise<T> {
    this.#erase();
    this.#lent = true;
    try {
      return await use();
    } finally {
      this.#lent = false;
    }
  }

  #draw(): void {
    if (this.#midLine || this.#lent) return;
    const line = `${FRAMES[Math.floor(Date.now() / 80) % FRAMES.length]} ${this.#status!()}`;
    // With wrapping off, a long line or wide characters cannot leave a second row behind.
    process.stderr.write(`\r\x1b[2K\x1b[?7l${this.paint("dim", line)}\x1b[?7h`);
    this.#drawn = true;
  }

  #erase(): void {
    if (this.#drawn) process.stderr.write("\r\x1b[2K");
    this.#drawn = false;
  }
}
