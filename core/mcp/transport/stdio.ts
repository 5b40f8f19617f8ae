import type { JSONRPCMessage, Transport } from "@modelcontextprotocol/client";
import type { Readable } from "node:stream";
import type { ServerConfig } from "../config/entry.ts";
import { readLog, readMessages } from "./pipes.ts";
import { ServerProcess } from "./process.ts";

/**
 * Our own stdio transport. It starts the process at once, before the SDK has loaded, and `close` leaves it running,
 * so that a handshake that fails in one protocol era can be tried in the other on the same process.
 */
export class StdioTransport implements Transport {
  onmessage?: Transport["onmessage"];
  onclose?: () => void;
  readonly process: ServerProcess;
  /** How the process ended, once it has. */
  ending?: string;

  constructor(config: ServerConfig, log: (stream: "stdout" | "stderr", text: string) => void) {
    this.process = new ServerProcess(config);
    const { stdout, stderr } = this.process.child;
    if (stderr) readLog(stderr, (text) => log("stderr", text));
    if (stdout) {
      readMessages(stdout, {
        onMessage: (message) => this.onmessage?.(message),
        onNoise: (text) => log("stdout", text),
      });
    }
    this.process.ended.then((ending) => {
      this.ending = ending;
      this.close();
    });
  }

  // The SDK knows a stdio transport by these two.
  get pid(): number | undefined {
    return this.process.child.pid;
  }

  get stderr(): Readable {
    return this.process.child.stderr;
  }

  start(): Promise<void> {
    return Promise.resolve();
  }

  send(message: JSONRPCMessage): Promise<void> {
    if (this.ending) return Promise.reject(new Error(this.ending));
    this.process.child.stdin?.write(`${JSON.stringify(message)}\n`);
    return Promise.resolve();
  }

  close(): Promise<void> {
    const { onclose } = this;
    this.onclose = this.onmessage = undefined;
    onclose?.();
    return Promise.resolve();
  }
}
