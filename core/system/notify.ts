// Hands a JSON value to a command or a URL.
import { exec } from "node:child_process";
import process from "node:process";
import { gist } from "../base/text.ts";
import { fetchOnce, isHttpUrl } from "./network.ts";

const PATIENCE_MS = 10_000;

/** A command runs in a shell, in `folder`, and gets the value on standard input alone. */
export async function notify(target: string, value: unknown, folder?: string): Promise<void> {
  const body = JSON.stringify(value);
  if (isHttpUrl(target)) {
    const headers = { "content-type": "application/json" };
    const response = await fetchOnce(target, {
      method: "POST",
      headers,
      body,
      signal: AbortSignal.timeout(PATIENCE_MS),
    });
    await response.body?.cancel();
    if (!response.ok) throw new Error(`it answered ${response.status}`);
    return;
  }
  // It is for telling someone, so it gets no key to Claude and none that could approve.
  const variables = Object.entries(process.env).filter(([name]) => !/^ANTHROPIC_|^TOOLLOOP_\w+_TOKEN$/.test(name));
  await new Promise<void>((resolve, reject) => {
    const options = { cwd: folder, env: Object.fromEntries(variables), timeout: PATIENCE_MS };
    const child = exec(target, options, (error, _, stderr) => {
      if (!error) return resolve();
      reject(
        new Error(
          error.killed ? "it took over 10 s" : `it exited with code ${error.code}. ${gist(String(stderr), 300)}`.trim(),
        ),
      );
    });
    child.stdin!.on("error", () => {}).end(`${body}\n`);
  });
}
