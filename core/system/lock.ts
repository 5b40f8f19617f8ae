// One writer at a time, with no lock that outlives its holder.
// Each contender makes a file of its own and then looks for a live rival's, so two can never both go on.
import { closeSync, openSync, readFileSync, readlinkSync, rmSync, statSync, utimesSync } from "node:fs";
import { hostname } from "node:os";
import { join } from "node:path";
import process from "node:process";
import { sha256 } from "../base/hash.ts";
import { usageError } from "../base/outcome.ts";
import { namesIn } from "../store/files/folder.ts";
import { codeOf } from "./files.ts";

const HEARTBEAT_MS = 5000;
/** A holder on another machine, or in another container, cannot be asked. It is dead after this much silence. */
const SILENCE_MS = 30_000;
const linux = process.platform === "linux";

/** When a live process started, which tells it from a later one with the same pid. Empty where that is not known. */
function birthOf(pid: number): string | undefined {
  try {
    process.kill(pid, 0);
  } catch (error) {
    if (codeOf(error) === "ESRCH") return undefined;
  }
  try {
    const fields = readFileSync(`/proc/${pid}/stat`, "utf8").split(") ").at(-1)!.split(" ");
    return fields[0] === "Z" ? undefined : fields[19];
  } catch {
    return "";
  }
}

let self: { place: string; birth: string } | undefined, serial = 0;

function identify(): { place: string; birth: string } {
  const birth = birthOf(process.pid)!, namespace = linux && birth ? readlinkSync("/proc/self/ns/pid") : "";
  return { place: sha256(hostname() + namespace).slice(0, 8), birth };
}

function isHeld(file: string, [place, pid, birth]: string[]): boolean {
  const beating = () => Date.now() - (statSync(file, { throwIfNoEntry: false })?.mtimeMs ?? 0) < SILENCE_MS;
  if (place !== self!.place) return beating();
  const current = birthOf(Number(pid));
  return current === "" ? true : current === birth;
}

/** A name that starts with `+` stands for every name that ends as it does. */
const covers = (name: string, other: string): boolean => name.startsWith("+") && other.endsWith(name.slice(1));

/** Takes the lock called `name` in `folder`, and gives the function that frees it. */
export function lock(folder: string, name: string, what: string): () => void {
  self ??= identify();
  const own = `${name}.${[self.place, process.pid, self.birth, serial++].join("-")}.lock`, file = join(folder, own);
  closeSync(openSync(file, "w", 0o600));
  for (const other of namesIn(folder)) {
    const [, held, ...holder] = /^(.+)\.(\w+)-(\d+)-(\d*)-\d+\.lock$/s.exec(other) ?? [];
    if (other === own || !held || !(held === name || covers(held, name) || covers(name, held))) continue;
    if (!isHeld(join(folder, other), holder)) rmSync(join(folder, other), { force: true });
    else {
      rmSync(file);
      throw usageError(`${what} is in use by process ${holder[1]}. Wait for it to end, then try again.`);
    }
  }
  const beat = setInterval(() => {
    try {
      utimesSync(file, new Date(), new Date());
    } catch { /* the folder was removed */ }
  }, HEARTBEAT_MS).unref();
  return () => {
    clearInterval(beat);
    rmSync(file, { force: true });
  };
}
