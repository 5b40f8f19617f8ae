import { Buffer } from "node:buffer";
import { fstatSync } from "node:fs";
import process from "node:process";
import { usageError } from "../core/base/outcome.ts";
import { screen } from "./ui/report.ts";

const MAX_INPUT_BYTES = 32 * 2 ** 20;
const HINT_AFTER_MS = 2000;

/** All that is piped in. With `mayBeAbsent`, a pipe that stays silent is taken as one that the caller just left open. */
export function readPipedInput({ mayBeAbsent = false } = {}): Promise<Buffer> {
  const chunks: Buffer[] = [];
  let size = 0;
  if (fstatSync(0).isCharacterDevice()) return Promise.resolve(Buffer.alloc(0)); // a terminal, or /dev/null
  return new Promise((resolve, reject) => {
    const end = () => {
      clearTimeout(silence);
      resolve(Buffer.concat(chunks));
    };
    const silence = setTimeout(() => {
      if (size || !mayBeAbsent) return screen.note("Waiting for standard input to end. --no-stdin skips it.", "dim");
      screen.note("Nothing came on standard input, so it is not used.", "dim");
      end();
    }, HINT_AFTER_MS);
    process.stdin.on("end", end).on("error", reject).on("data", (chunk: Buffer) => {
      silence.refresh();
      size += chunk.length;
      if (size <= MAX_INPUT_BYTES) chunks.push(chunk);
      else reject(usageError('Standard input is over 32 MB. For many items, use "toolloop batch".'));
    });
  });
}
