// A server's process. It leads its own process group, so that whatever a wrapper starts can be ended with it.
import spawn from "cross-spawn";
import type { ChildProcessWithoutNullStreams } from "node:child_process";
import { existsSync } from "node:fs";
import process from "node:process";
import { sleep } from "../../base/abort.ts";
import { credentialsIn, isSecretName } from "../../base/credentials.ts";
import { messageOf } from "../../base/outcome.ts";
import { codeOf } from "../../system/files.ts";
import { installedCommand, selfCommand } from "../../system/self.ts";
import type { ServerConfig } from "../config/entry.ts";

const windows = process.platform === "win32";
/** How long a server has to finish after its input ends, and then after SIGTERM. */
const GRACE_MS = { input: 2000, signal: 1000 };
const SIGNALS = windows
  ? ["SIGINT", "SIGHUP"] as const
  : ["SIGINT", "SIGTERM", "SIGHUP", "SIGQUIT", "SIGALRM", "SIGUSR2"] as const;

const INHERITED = new RegExp(
  "^(HOME|LOGNAME|PATH|SHELL|TERM|USER|LANG|LC_\\w+|TZ|TMPDIR|XDG_\\w+|DISPLAY|DENO_DIR|(HTTPS?|ALL|NO)_PROXY|" +
    "SSL_CERT_(FILE|DIR)|NODE_EXTRA_CA_CERTS|REQUESTS_CA_BUNDLE|" +
    "(LOCAL)?APPDATA|HOME(DRIVE|PATH)|SYSTEM(DRIVE|ROOT)|USER(NAME|PROFILE)|PROGRAMFILES|PROCESSOR_ARCHITECTURE|" +
    "TEMP|TMP|PATHEXT|COMSPEC|WINDIR)$",
  "i",
);

/** These tell a launcher where its daemon, its environment or its registry is. */
const LOCATORS = new RegExp(
  "^(DOCKER_(HOST|CONTEXT|CONFIG|CERT_PATH|TLS_VERIFY|API_VERSION)|CONTAINER_HOST|VIRTUAL_ENV|CONDA_(PREFIX|EXE|DEFAULT_ENV)|" +
    "PYTHON(PATH|HOME)|(UV|PIP|PIPX|PYENV|NPM_CONFIG|NVM|FNM|VOLTA|ASDF|MISE|DOTNET)_\\w+|(PNPM|JAVA|CARGO|RUSTUP|GEM)_HOME|" +
    "BUN_INSTALL|GO(PATH|ROOT|PROXY))$",
  "i",
);

export function environmentOf({ env }: ServerConfig): Record<string, string> {
  const isLocator = (name: string, value = "") =>
    LOCATORS.test(name) && !isSecretName(name) && !credentialsIn(value, name).length;
  const inherited = Object.entries(process.env).filter(([name, value]) =>
    INHERITED.test(name) || isLocator(name, value)
  );
  const all = Object.entries({ ...Object.fromEntries(inherited), ...env });
  return Object.fromEntries(all.filter((entry): entry is [string, string] => typeof entry[1] === "string"));
}

export class ServerProcess {
  readonly child: ChildProcessWithoutNullStreams;
  /** Resolves with how the process ended, once what it wrote has been read. */
  readonly ended: Promise<string>;
  readonly #pipesClosed = new AbortController();
  #stopping?: Promise<void>;

  constructor(config: ServerConfig) {
    const { cwd } = config;
    // Cron's PATH is short, and a checkout has no toolloop on it at all.
    const program = config.command === "toolloop" && !installedCommand() ? selfCommand() : [config.command!];
    const [command, ...args] = [...program, ...config.args ?? []];
    if (dying) throw new Error("toolloop is shutting down");
    if (!existsSync(cwd!)) throw new Error(`its cwd, ${cwd}, does not exist`);
    const options = { cwd, env: environmentOf(config), detached: !windows, windowsHide: true };
    this.child = spawn(command, args, options) as ChildProcessWithoutNullStreams;
    this.child.stdin?.on("error", () => {}); // the exit says more than the broken pipe
    this.child.on("close", () => this.#pipesClosed.abort());
    this.ended = new Promise((resolve) => {
      this.child.on("error", (error) => {
        this.#pipesClosed.abort();
        const missing = `the command "${command}" was not found. Install it, or give its whole path`;
        resolve(codeOf(error) === "ENOENT" ? missing : messageOf(error));
      });
      this.child.on("exit", async (code, signal) => {
        await this.#closesWithin(100); // a grandchild may hold the pipes open
        resolve(signal ? `it was killed by ${signal}` : `it exited with code ${code}`);
      });
    });
    watch(this);
  }

  /** Ends the input, then asks, then insists. `patient: false` skips the wait after the first. */
  stop(patient = true): Promise<void> {
    return this.#stopping ??= (async () => {
      this.child.stdin?.end();
      const finished = patient && await this.#closesWithin(GRACE_MS.input);
      if (!(finished && windows) && this.kill("SIGTERM")) {
        await this.#groupEnds(finished ? GRACE_MS.signal / 4 : GRACE_MS.signal);
      }
      if (!(finished && windows)) this.kill("SIGKILL");
      for (const pipe of [this.child.stdout, this.child.stderr]) pipe?.destroy();
      unwatch(this);
    })();
  }

  /** Signals the whole group, and says whether any of it was there. */
  kill(signal: "SIGTERM" | "SIGKILL" | 0): boolean {
    const { pid } = this.child;
    if (!pid) return false;
    if (windows) return signal !== 0 && spawn.sync("taskkill", ["/pid", String(pid), "/T", "/F"]).status === 0;
    try {
      return process.kill(-pid, signal);
    } catch {
      return false;
    }
  }

  async #closesWithin(ms: number): Promise<boolean> {
    await sleep(ms, this.#pipesClosed.signal);
    return this.#pipesClosed.signal.aborted;
  }

  async #groupEnds(ms: number): Promise<void> {
    for (const until = Date.now() + ms; Date.now() < until && this.kill(0);) {
      await sleep(10);
    }
  }
}

// A group of its own misses the terminal's Ctrl-C, so while any server lives, this process passes its own end on.
const live = new Set<ServerProcess>();
let dying = false;

const killAll = (): void => live.forEach((server) => server.kill("SIGKILL"));

const handlers = SIGNALS.map((signal) => ({
  signal,
  async handle(): Promise<void> {
    if (dying || process.listenerCount(signal) > 1) return; // the program has a plan of its own
    dying = true;
    await Promise.all([...live].map((server) => server.stop(false)));
    process.kill(process.pid, signal);
  },
}));

function watch(server: ServerProcess): void {
  if (live.add(server).size > 1) return;
  process.on("exit", killAll);
  for (const { signal, handle } of handlers) process.prependListener(signal, handle);
}

function unwatch(server: ServerProcess): void {
  if (!live.delete(server) || live.size) return;
  process.off("exit", killAll);
  for (const { signal, handle } of handlers) process.off(signal, handle);
}
