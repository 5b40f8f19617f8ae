// The viewer and the inbox, in Chromium.
import assert from "node:assert/strict";
import { pathToFileURL } from "node:url";
import { failure, refunds, say, startApi, use } from "../support/api.js";
import { scenario, until } from "../support/sandbox.js";
import { inBrowser, PHONE } from "./browser.js";

const HOSTILE = `</script></pre><img src=x onerror="document.title='ran'"><!--<script>`;
const UNDER_100 = 'rules: [{ allow: "*refund", when: input.dollars < 100 }]';

async function withPage(box, check, options) {
  await box.exits(0, ["logs", "view", "last", "--output", "page.html"]);
  await inBrowser(pathToFileURL(box.path("page.html")).href, check, options);
}

const overflowOf = (page) => page.evaluate("document.documentElement.scrollWidth - innerWidth");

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
    for (const key of ["Escape", "j", "j", "j", "k"]) await page.keyboard.press(key);
    assert.equal(await page.evaluate("document.activeElement.id"), "cycle-421");
  });
});

scenario("the viewer ties an approval to its call, and hides no unknown write under a success", async (box) => {
  const crashes = { run: (_, { process }) => process.exit(1) };
  box.desk(UNDER_100, {
    sql: crashes,
    look: { read: true, run: () => `{"account": 12345678901234567891} ${"long ".repeat(60_000)}` },
  });
  box.replies([use("look")], refunds(450), [use("sql", { id: "a-long-value-".repeat(9) })], [say("**Done**")], [
    say("Again"),
  ]);
  await box.job(5, "--allow", "*sql", "Go");
  await box.job(7, "--allow", "*sql", "-c", "--approve", "--by", "finance");
  await box.job(0, "-c", "-m", "haiku", "More");
  await withPage(box, async (page) => {
    const text = (selector) => page.locator(selector).first().textContent();
    assert.match(await text(".call:has(.write) summary"), /refund[^]*finance on the command line, 20/);
    assert.match(
      await text(".summary"),
      /answered, with an unknown write[^]*Failures1[^]*sql may or may not have taken effect/,
    );
    assert.match(
      await text("main"),
      /System prompt[^]*cut[^]*12345678901234567891[^]*All 300,034 characters[^]*The model is now claude-haiku/,
    );
    assert.equal(await text("main strong"), "Done");
    await page.locator("#failures").click();
    assert.ok((await page.locator("[data-failure] dd").first().boundingBox()).width > 150);
    assert.equal(await overflowOf(page), 0);

    await page.locator("nav input").fill("be fair");
    assert.ok(await page.getByText("Be fair.").isVisible());
    await page.locator("nav input").fill("");
    await page.evaluate("document.querySelector('#cycle-2').scrollIntoView()");
    await page.waitForURL(/#cycle-2$/);
  }, PHONE);
});

scenario("on a phone, the inbox shows why each call waits, and changes, approves and rejects", async (box) => {
  box.desk(UNDER_100, { look: { read: true, run: () => "A desk, at $450" } });
  box.replies(
    [use("look")],
    ({ prompt }) => [say(HOSTILE), use("refund", { id: `${prompt}\n${HOSTILE}`, dollars: 450 })],
  );
  for (const ticket of ["first", "second", "third"]) await box.job(5, ticket);
  const server = await box.serveAgent();
  await inBrowser(server.link, async (page) => {
    const cards = page.locator(".card:not(.gone)");
    assert.ok(!page.url().includes("token"));
    assert.match(await cards.first().innerText(), /input\.dollars < 100[^]*first\n<\/script>[^]*A desk, at \$450/);
    assert.deepEqual([await page.locator("img").count(), await overflowOf(page)], [0, 0]);

    await cards.first().getByRole("button", { name: "Approve" }).click();
    assert.match(await cards.first().getByRole("alert").textContent(), /Type your name/);
    await page.locator("#name").fill("finance");
    await cards.first().getByText("Change a value").click();
    await cards.first().locator("[name=dollars]").fill("200");
    await cards.first().getByRole("button", { name: "Approve" }).click();
    await until(() => box.paid.length);
    assert.deepEqual(box.ledger().at(-1).input, { id: `first\n${HOSTILE}`, dollars: 200 });

    await box.job(5, "fourth");
    await cards.getByText("fourth", { exact: true }).waitFor();
    await page.locator("#all").check();
    await page.locator("#many .reason").fill("Too late");
    await page.locator("#many").getByRole("button", { name: /Reject/ }).click();
    await page.locator("#calm").waitFor();
    await until(() => box.api.requests.filter(({ texts }) => /Too late/.test(texts[0])).length === 3);

    await page.getByRole("link", { name: "Conversations" }).click();
    await page.locator("[name=q]").fill("SECOND");
    await page.keyboard.press("Enter");
    await page.waitForURL(/q=SECOND/);
    await page.getByRole("link", { name: /second/ }).click();
    assert.match(await page.locator("main").textContent(), /finance.*inbox/);
    await page.getByRole("link", { name: "Cost" }).click();
    assert.match(await page.locator("body").innerText(), /desk[^]*claude-sonnet/);
    assert.deepEqual([box.paid, await overflowOf(page)], [[200], 0]);
  }, PHONE);
});
