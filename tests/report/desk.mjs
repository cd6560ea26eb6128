// Makes reports, and opens them as a reader would. `./run` sets WORK and CHROMIUM.
import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { existsSync } from "node:fs";
import { after } from "node:test";
import { pathToFileURL } from "node:url";
import { chromium } from "playwright-core";

/** @typedef {import("playwright-core").Page} Page */

process.chdir(process.env.WORK);
const browser = await chromium.launch({ executablePath: process.env.CHROMIUM });
after(() => browser.close());

/** Runs the command, and gives its output. @type {(line: string, expected?: number) => string} */
export function run(line, expected = 1) {
  const { status, stdout, stderr } = spawnSync("bundle/cargo-seedbed", line.split(" "), { encoding: "utf8" });
  assert.equal(status, expected, stdout + stderr);
  return stdout;
}

/** Gives the path of the page. Each sweep is made once. @type {(claims: string, seeds?: string, status?: number) => string} */
export function sweep(claims, seeds = "0..40", status = 1) {
  const folder = claims.replaceAll(" ", "-");
  if (!existsSync(folder)) run(`sweep ${claims} --binaries bundle --seeds ${seeds} --out ${folder}`, status);
  return `${folder}/report.html`;
}

/** Opens a file or a link in a new window. No error, dialog or request may occur meanwhile.
 * @type {<T>(place: string, look: (page: Page) => Promise<T>, options?: import("playwright-core").BrowserContextOptions) => Promise<T>} */
export async function visit(place, look, options = {}) {
  const page = await browser.newPage({ offline: true, permissions: ["clipboard-read", "clipboard-write"], ...options });
  const url = place.startsWith("file:") ? place : pathToFileURL(place).href;
  /** @type {string[]} */
  const mishaps = [];
  page.on("pageerror", (error) => mishaps.push(String(error)));
  page.on("console", (message) => mishaps.push(message.text()));
  page.on("dialog", (dialog) => mishaps.push("a dialog") && dialog.dismiss());
  page.on("request", (request) => request.url() === url.split("#")[0] || mishaps.push(request.url()));
  await page.goto(url);
  const seen = await look(page).finally(() => assert.deepEqual(mishaps, []));
  await page.close();
  return seen;
}

/** @type {(page: Page, selector: string) => Promise<string>} */
export async function text(page, selector) {
  return (await page.locator(selector).allTextContents()).join("\n");
}

/** What a click on the button puts on the clipboard. @type {(button: import("playwright-core").Locator) => Promise<string>} */
export async function copied(button) {
  await button.click();
  await button.filter({ hasText: "Copied" }).waitFor();
  return button.page().evaluate(() => navigator.clipboard.readText());
}
