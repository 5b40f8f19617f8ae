import { spawn } from "node:child_process";
import process from "node:process";

const OPENERS: Record<string, string[]> = { darwin: ["open"], win32: ["rundll32", "url.dll,FileProtocolHandler"] };

/** Callers print the address too, so a machine with no browser loses nothing. A server may name only a web page. */
export function openInBrowser(address: string | URL): void {
  if (typeof address === "string" && !/^https?:\/\//.test(address)) return;
  const [command, ...args] = process.env.BROWSER ? [process.env.BROWSER] : OPENERS[process.platform] ?? ["xdg-open"];
  const opener = spawn(command, [...args, String(address)], { stdio: "ignore", detached: true });
  opener.on("error", () => {}).on("spawn", () => opener.unref()); // on Deno, unref throws if it did not start
}
