// Append-only files of JSON lines, which a crash can leave with a torn last line and with no other damage.
import { Buffer } from "node:buffer";
import { closeSync, fdatasync, fstatSync, openSync, readSync, statSync, truncateSync, writeSync } from "node:fs";
import { open } from "node:fs/promises";
import { dirname } from "node:path";
import process from "node:process";
import { promisify } from "node:util";
import { ToolloopError } from "../base/outcome.ts";
import { causeOf } from "./files.ts";

const CHUNK = 65_536;
const NEWLINE = 0x0a;
const syncData = promisify(fdatasync);

/** Where a line is in its file, with its end. */
export interface Place {
  from: number;
  bytes: number;
}

export interface Line extends Place {
  text: string;
  number: number;
  /** It has no line end. */
  torn: boolean;
}

/** A file's lines from byte `from` on, read a piece at a time so that memory does not grow with the file. */
export function* linesOf(file: string, from = 0): Generator<Line> {
  const fd = openSync(file, "r");
  let pieces: Buffer[] = [];
  let number = 0;
  function take(torn: boolean): Line {
    const whole = pieces.length === 1 ? pieces[0] : Buffer.concat(pieces);
    const line = { text: whole.toString(), number: ++number, torn, from, bytes: whole.length + 1 };
    pieces = [];
    from += line.bytes;
    return line;
  }
  try {
    for (let position = from;;) {
      const buffer = Buffer.allocUnsafe(CHUNK);
      const chunk = buffer.subarray(0, readSync(fd, buffer, 0, CHUNK, position));
      if (!chunk.length) break;
      position += chunk.length;
      let start = 0;
      for (let end; (end = chunk.indexOf(NEWLINE, start)) >= 0; start = end + 1) {
        pieces.push(chunk.subarray(start, end));
        yield take(false);
      }
      if (start < chunk.length) pieces.push(chunk.subarray(start));
    }
    if (pieces.length) yield take(true);
  } finally {
    closeSync(fd);
  }
}

function wholeLength(fd: number, size: number): number {
  const buffer = Buffer.allocUnsafe(4096);
  for (let end = size; end > 0; end -= buffer.length) {
    const from = Math.max(0, end - buffer.length);
    const at = buffer.subarray(0, readSync(fd, buffer, 0, end - from, from)).lastIndexOf(NEWLINE);
    if (at >= 0) return from + at + 1;
  }
  return 0;
}

const folderSyncs = new Map<string, { running?: Promise<unknown>; next?: Promise<void> }>();

/** Makes a new file's name survive a power cut. All who ask while a sync is under way share the next one. */
function syncFolder(folder: string): Promise<void> {
  const syncs = folderSyncs.get(folder) ?? {};
  folderSyncs.set(folder, syncs);
  return syncs.next ??= (async () => {
    await syncs.running;
    syncs.running = syncs.next!.catch(() => {});
    syncs.next = undefined;
    const handle = await open(folder);
    await handle.sync().finally(() => handle.close());
  })();
}

export class LineWriter {
  readonly #file: string;
  readonly #fd: number;
  #length: number;
  /** Why nothing more can be written. */
  #failure?: string;
  #folderSynced = process.platform === "win32"; // which cannot open a folder

  /** Opens or creates the file, and cuts off a torn last line. The caller holds its lock. */
  constructor(file: string) {
    this.#file = file;
    this.#fd = openSync(file, "a+", 0o600);
    const { size } = fstatSync(this.#fd);
    this.#length = size && wholeLength(this.#fd, size);
    if (this.#length < size) truncateSync(file, this.#length);
  }

  /** After one failure all later writes fail too, so that the file never has a gap. */
  append(value: unknown): Place {
    return this.appendText(JSON.stringify(value));
  }

  appendText(line: string): Place {
    if (this.#failure) throw new ToolloopError("failed", this.#failure);
    try {
      const bytes = Buffer.from(`${line}\n`);
      for (let done = 0; done < bytes.length;) done += writeSync(this.#fd, bytes, done);
      this.#length += bytes.length;
      return { from: this.#length - bytes.length, bytes: bytes.length };
    } catch (error) {
      throw this.#fail(error);
    }
  }

  /** Whether the file's name still leads to what is being written. */
  isInPlace(): boolean {
    return statSync(this.#file, { throwIfNoEntry: false })?.ino === fstatSync(this.#fd).ino;
  }

  /** Copies the line at this place, without its end. Gives its length. */
  readInto(buffer: Buffer, at: number, { from, bytes }: Place): number {
    return readSync(this.#fd, buffer, at, bytes - 1, from);
  }

  readText(place: Place): string {
    const buffer = Buffer.allocUnsafe(place.bytes);
    return buffer.toString("utf8", 0, this.readInto(buffer, 0, place));
  }

  async sync(): Promise<void> {
    try {
      await Promise.all([syncData(this.#fd), this.#folderSynced || syncFolder(dirname(this.#file))]);
      this.#folderSynced = true;
    } catch (error) {
      throw this.#fail(error);
    }
  }

  close(): void {
    this.#failure = `${this.#file} is closed.`;
    closeSync(this.#fd);
  }

  #fail(error: unknown): ToolloopError {
    this.#failure = `Cannot write ${this.#file}: ${causeOf(error)} Then resume the run.`;
    return new ToolloopError("failed", this.#failure);
  }
}
