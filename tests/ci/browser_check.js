// The HTML view in Chromium. CHROMIUM names the browser when it is not `chromium` on the PATH.
import assert from "node:assert/strict";
import { execSync } from "node:child_process";
import process from "node:process";
import { pathToFileURL } from "node:url";
import { chromium } from "playwright-core";
import { failure, say, startApi, use } from "../support/api.js";
import { scenario } from "../support/sandbox.js";

const HOSTILE = `</script></pre><img src=x onerror="document.title='ran'"><!--<script>`;

async function withPage(box, check) {
  await box.exits(0, ["logs", "view", "last", "--output", "page.html"]);
  const executablePath = process.env.CHROMIUM ?? execSync("command -v chromium", { encoding: "utf8" }).trim();
  const browser = await chromium.launch({ executablePath });
  try {
    const page = await browser.newPage(), loaded = [], problems = [], url = pathToFileURL(box.path("page.html")).href;
    page.on("request", (request) => loaded.push(request.url()));
    page.on("pageerror", (error) => problems.push(error)).on("console", (message) => problems.push(message.text()));
    await page.goto(url);
    await check(page);
    assert.deepEqual([loaded, problems], [[url], []]);
  } finally {
    await browser.close();
  }
}

scenario("the page shows hostile text as text, a retry, and each request on demand, in light and dark", async (box) => {
  box.shop({ look: { read: true, description: HOSTILE } });
  const busy = failure(529, "overloaded_error", HOSTILE, { "retry-after-ms": "1" });
  box.replies([say(HOSTILE), use("look", { [HOSTILE]: "é🙂" })], () => box.api.count === 2 ? busy : [say("Done")]);
  await box.run(0, HOSTILE);
  await withPage(box, async (page) => {
    assert.equal(await page.title(), `toolloop: ${HOSTILE}`);
    assert.deepEqual([await page.locator("img").count(), await page.locator(".track .bad").count()], [0, 1]);
    assert.match(await page.locator("#cycle-2 p.bad").textContent(), /529.*Trying again/);
    await page.getByText("Request 2", { exact: true }).press("Enter");
    const request = await page.locator("[data-request='2'] pre:not(:empty)").textContent();
    assert.deepEqual(JSON.parse(request), box.api.requests[2].body);

    const background = () => page.evaluate("getComputedStyle(document.body).backgroundColor");
    const light = await background();
    await page.emulateMedia({ colorScheme: "dark" });
    assert.notEqual(await background(), light);
  });
});

scenario("500 cycles can be searched and walked by keyboard", async (box) => {
  box.shop({ look: { read: true } });
  const plain = await startApi(({ step }) => step < 499 ? [use("look", { id: `item-${step}` })] : [], {
    strict: false,
  });
  await box.exits(0, ["run", "--mcp-config", "servers.json", "--max-steps", "500", "Go"], {
    env: { ANTHROPIC_BASE_URL: plain.url },
  });
  plain.close();
  await withPage(box, async (page) => {
    assert.equal(await page.locator(".row").count(), 500);
    await page.keyboard.press("/");
    await page.keyboard.type("ITEM-42");
    assert.equal(await page.locator("output").textContent(), "11 of 500 cycles match");
    for (const key of ["Enter", "j", "j", "k"]) await page.keyboard.press(key);
    assert.equal(await page.evaluate("document.activeElement.id"), "cycle-421");
  });
});
