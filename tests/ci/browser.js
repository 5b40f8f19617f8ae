// Chromium, for a check or a picture. CHROMIUM names it when it is not `chromium` on the PATH.
import assert from "node:assert/strict";
import { execSync } from "node:child_process";
import process from "node:process";
import { chromium } from "playwright-core";

export const PHONE = { viewport: { width: 390, height: 800 } };

/** Fails if the page loads anything from elsewhere, or has an error. */
export async function inBrowser(url, use, options) {
  const executablePath = process.env.CHROMIUM ?? execSync("command -v chromium", { encoding: "utf8" }).trim();
  const browser = await chromium.launch({ executablePath });
  try {
    const page = await browser.newPage(options);
    const own = url.startsWith("file:") ? url : new URL(url).origin;
    const problems = [];
    page.setDefaultTimeout(10_000);
    page.on("request", (request) => request.url().startsWith(own) || problems.push(request.url()));
    page.on("pageerror", (error) => problems.push(error)).on("console", (message) => problems.push(message.text()));
    await page.goto(url);
    await use(page);
    assert.deepEqual(problems, []);
  } finally {
    await browser.close();
  }
}
