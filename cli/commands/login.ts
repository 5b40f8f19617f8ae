import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { unlessAborted } from "../../core/base/abort.ts";
import { usageError } from "../../core/base/outcome.ts";
import { plural } from "../../core/base/text.ts";
import type { ServerConfig } from "../../core/mcp/config/entry.ts";
import { McpServers } from "../../core/mcp/servers.ts";
import { isHttpUrl } from "../../core/system/network.ts";
import { printable } from "../../core/views/format.ts";
import { optionsFrom } from "../agent.ts";
import type { Flags } from "../flags.ts";
import { stopper } from "../signals.ts";
import { openInBrowser } from "../ui/browser.ts";
import { print, screen } from "../ui/report.ts";

const PATIENCE_MS = 600_000;

export async function login(flags: Flags<"login">, name: string): Promise<number> {
  const { signal } = stopper(PATIENCE_MS);
  const byUrl = isHttpUrl(name);
  const { mcpServers, onTrace } = await optionsFrom(byUrl ? { ...flags, url: [name] } : flags);
  const configs = mcpServers as ServerConfig[];
  const remote = configs.filter(({ url }) => url);
  const config = remote.find((server) => server[byUrl ? "url" : "name"] === name);
  if (!config) {
    const known = remote.map((server) => server.name).join(", ");
    throw usageError(`There is no remote server "${name}". Give its URL${known && `, or one of: ${known}`}.`);
  }

  let expected: { state: string | null; resolve(answer: URLSearchParams): void } | undefined;
  let signedIn = false;
  const callback = createServer((request, response) => {
    const answer = new URL(request.url!, "http://127.0.0.1").searchParams;
    const ours = expected && answer.get("state") === expected.state;
    response.writeHead(ours ? 200 : 404, { "content-type": "text/plain", "connection": "close" });
    response.end(ours ? "You can close this page." : "Not found.", () => ours && expected!.resolve(answer));
  }).listen(config.oauth?.callbackPort ?? 0, "127.0.0.1");
  await once(callback, "listening");

  const authorize = (page: URL) =>
    new Promise<URLSearchParams>((resolve) => {
      expected = { state: page.searchParams.get("state"), resolve };
      signedIn = true;
      screen.note(`Sign in at this address, which should now open:\n  ${printable(page.href)}`);
      openInBrowser(page.href);
    });
  // A registered client names its redirect address exactly, and other hosts have taught people to write "localhost".
  const host = config.oauth?.callbackPort ? "localhost" : "127.0.0.1";
  const redirectUrl = `http://${host}:${(callback.address() as AddressInfo).port}/callback`;
  const servers = new McpServers([{ ...config, optional: false }], { login: { redirectUrl, authorize }, onTrace });
  try {
    const tools = plural((await unlessAborted(servers.list(), signal)).tools.length, "tool");
    print(
      signedIn
        ? `Signed in to ${config.name}, which has ${tools}.`
        : `${config.name} gave its ${tools} with no sign-in.`,
    );
    return 0;
  } finally {
    callback.close();
    await servers.close();
  }
}
