// Takes the pictures in docs/, of the demo's refunds agent. It needs Chromium.
import { join } from "node:path";
import { inBrowser } from "../tests/ci/browser.js";
import { ROOT } from "../tests/support/binary.js";
import { DESK, Sandbox } from "../tests/support/sandbox.js";

const TICKETS = [
  ["C1", "One of the monitors has a dead pixel. $30 back would settle it."],
  ["C2", "The desk arrived with a split top. We want $300 back."],
  ["C3", "Please cancel the tablet. We ordered it twice."],
];

const box = await Sandbox.open();
box.write("desk.md", Deno.readTextFileSync(join(ROOT, "demo/refunds.md")));
for (const [at, [customer, text]] of TICKETS.entries()) {
  await box.toolloop([
    "run",
    ...DESK,
    "--key",
    `ticket-${101 + at}`,
    "--var",
    `customer=${customer}`,
    "--var",
    `text=${text}`,
  ]);
}
const { link } = await box.serveAgent();
await inBrowser(link, async (page) => {
  const card = page.locator(".card").first();
  await page.locator("#name").fill("finance");
  await card.getByText("Change a value").click();
  await card.locator("[name=dollars]").fill("200");
  await page.screenshot({ path: join(ROOT, "docs/inbox.png") });

  await card.getByRole("button", { name: "Approve" }).click();
  const conversation = await card.locator(".head a").evaluate((anchor) => anchor.href);
  await page.waitForTimeout(1000);
  await page.setViewportSize({ width: 1200, height: 760 });
  await page.goto(conversation);
  await page.screenshot({ path: join(ROOT, "docs/view.png") });
}, { viewport: { width: 820, height: 980 } }).finally(() => box.close());
