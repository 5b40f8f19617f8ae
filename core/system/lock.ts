// One writer at a time, with no lock that outlives its holder.
// Each contender makes a file of its own and then looks for a live rival's, so two can never both go on.
import { closeSync, existsSync, openSync, readFileSync, readlinkSync, rmSync, statSync, utimesSync } from "node:fs";
import { hostname } from "node:os";
import { join, resolve } from "node:path";
import process from "node:process";
import { type Awaitable, sleep } from "../base/abort.ts";
import { sha256 } from "../base/hash.ts";
import { isBusy, ToolloopError } from "../base/outcome.ts";
import { codeOf, namesIn } from "./files.ts";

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

let self: { place: string; birth: string } | undefined;
let serial = 0;

function identity(): { place: string; birth: string } {
  if (self) return self;
  const birth = birthOf(process.pid)!;
  const namespace = linux && birth ? readlinkSync("/proc/self/ns/pid") : "";
  return self = { place: sha256(hostname() + namespace).slice(0, 8), birth };
}

function isAlive(file: string, [place, pid, birth]: string[]): boolean {
  if (place !== identity().place) {
    return Date.now() - (statSync(file, { throwIfNoEntry: false })?.mtimeMs ?? 0) < SILENCE_MS;
  }
  const current = birthOf(Number(pid));
  return current === "" || current === birth;
}

/** A name that starts with `+` stands for every name that ends as it does. */
const covers = (name: string, other: string): boolean => name.startsWith("+") && other.endsWith(name.slice(1));

export interface Lock {
  /** False once another process has taken it, or its folder has been removed. */
  isHeld(): boolean;
  release(): void;
}

/** The pid of another process that has, or is taking, this lock. The files of dead ones are cleared away. */
export function rivalFor(folder: string, name: string, own?: string): string | undefined {
  for (const other of namesIn(folder)) {
    const [, held, ...holder] = /^(.+)\.(\w+)-(\d+)-(\d*)-\d+\.lock$/s.exec(other) ?? [];
    if (other === own || !held || !(held === name || covers(held, name) || covers(name, held))) continue;
    if (isAlive(join(folder, other), holder)) return holder[1];
    rmSync(join(folder, other), { force: true });
  }
}

/** Takes the lock called `name` in `folder`, or throws that `what` is busy. */
export function lock(folder: string, name: string, what: string): Lock {
  const { place, birth } = identity();
  const own = `${name}.${[place, process.pid, birth, serial++].join("-")}.lock`;
  const file = resolve(folder, own);
  closeSync(openSync(file, "w", 0o600));
  const rival = rivalFor(folder, name, own);
  if (rival) {
    rmSync(file);
    throw new ToolloopError("busy", `${what} is in use by process ${rival}. Wait for it to end, then try again.`);
  }

  let beatAt = Date.now();
  let lost = false;
  function beat(): void {
    const wasSilent = Date.now() - beatAt > 2 * HEARTBEAT_MS;
    beatAt = Date.now();
    try {
      utimesSync(file, new Date(), new Date());
      // After a pause, a rival may have judged this process dead, and be about to remove its file.
      lost ||= wasSilent && rivalFor(folder, name, own) !== undefined;
    } catch {
      lost = true;
    }
  }
  const heartbeat = setInterval(beat, HEARTBEAT_MS).unref();
  return {
    isHeld() {
      if (Date.now() - beatAt > 2 * HEARTBEAT_MS) beat();
      return !lost && existsSync(file);
    },
    release() {
      clearInterval(heartbeat);
      rmSync(file, { force: true });
    },
  };
}

/** Runs `action` under a lock that others hold only briefly, waiting for its turn. */
export async function withLock<T>(
  folder: string,
  name: string,
  what: string,
  action: (held: Lock) => Awaitable<T>,
): Promise<T> {
  const deadline = Date.now() + 2 * SILENCE_MS;
  let held: Lock | undefined;
  while (!held) {
    try {
      held = lock(folder, name, what);
    } catch (error) {
      if (!isBusy(error) || Date.now() > deadline) throw error;
      await sleep(1 + Math.random() * 20); // two that came together both step back
    }
  }
  try {
    const result = action(held);
    return result instanceof Promise ? await result : result;
  } finally {
    held.release();
  }
}
