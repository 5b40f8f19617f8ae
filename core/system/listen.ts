import { once } from "node:events";
import type { AddressInfo, Server } from "node:net";
import { messageOf, usageError } from "../base/outcome.ts";

/** Gives the address, with the port that was chosen if `port` is 0. */
export async function listenOn(server: Server, host: string, port: number): Promise<string> {
  try {
    await once(server.listen(port, host), "listening");
  } catch (error) {
    throw usageError(`Cannot listen on ${host}:${port}: ${messageOf(error)}. Choose another port.`);
  }
  return `http://${host.includes(":") ? `[${host}]` : host}:${(server.address() as AddressInfo).port}`;
}
