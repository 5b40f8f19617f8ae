// A relay on loopback that delays bytes as the way to a distant API does.
import { once } from "node:events";
import { connect, createServer } from "node:net";
import { setTimeout as sleep } from "node:timers/promises";

/** Passes each chunk on, in order, at the time that `dueAt` gives for it. */
function relay(from, to, dueAt) {
  let last = Promise.resolve();
  const inTurn = (at, action) =>
    last = last.then(() => at > performance.now() && sleep(at - performance.now())).then(action);
  from.setNoDelay().on("error", () => to.destroy());
  from.on("data", (chunk) => inTurn(dueAt(chunk), () => to.write(chunk))).on("end", () => inTurn(0, () => to.end()));
}

export async function distantLink(url, { roundTripMs, uplinkMbit }) {
  const link = { uploaded: 0 };
  let uplinkFreeAt = 0;
  const server = createServer((client) => {
    const api = connect(Number(new URL(url).port), "127.0.0.1");
    const securedAt = performance.now() + 2 * roundTripMs; // one round trip for TCP, and one for TLS
    relay(api, client, () => performance.now() + roundTripMs / 2);
    relay(client, api, ({ length }) => {
      link.uploaded += length;
      uplinkFreeAt = Math.max(performance.now(), securedAt, uplinkFreeAt) + 8 * length / (uplinkMbit * 1000);
      return uplinkFreeAt + roundTripMs / 2;
    });
  }).listen(0, "127.0.0.1");
  await once(server, "listening");
  return Object.assign(link, { url: `http://127.0.0.1:${server.address().port}`, close: () => server.close() });
}
