// How a reader gets about in the report, and passes it on.
import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { test } from "node:test";
import { copied, run, sweep, text, visit } from "./desk.mjs";

/** @typedef {import("playwright-core").Page} Page */

/** @type {(page: Page) => Promise<string>} */
const ticks = (page) => text(page, "details[open] [data-timeline] .tick");
/** @type {(page: Page) => Promise<string>} */
const detail = (page) => text(page, "details[open] [data-detail]");

/** Some way off the mark of the lost packet. @type {(page: Page) => Promise<[number, number]>} */
async function nearTheLoss(page) {
  const mark = page.locator("details[open] [data-timeline] .ink.lose").first();
  await mark.scrollIntoViewIfNeeded();
  const box = await mark.boundingBox();
  return [box.x + box.width / 2 + 3, box.y + box.height / 2 - 11];
}

test("a link to a failure or to an event opens the same view, whatever else the sweep found", async () => {
  const file = sweep("backup_reads two_causes tolerated");
  /** @type {(page: Page) => import("playwright-core").Locator} */
  const side = (page) => page.locator(".failure", { hasText: "Beside the expected" });
  const link = await visit(file, async (page) => {
    await side(page).locator("> summary").click();
    return copied(side(page).locator("[data-link=failure]"));
  });
  await visit(link, async (page) => {
    assert.ok(await side(page).locator("pre.message").isVisible());
    const { y } = await side(page).boundingBox();
    assert.ok(y >= -1 && y < 300, `it begins at ${y}`);
  });

  /** @type {(page: Page) => Promise<unknown[]>} */
  const view = async (page) => [await ticks(page), await detail(page), await page.locator("details[open] [data-causal]").isChecked()];
  const [deep, seen] = await visit(sweep("backup_reads"), async (page) => {
    await page.mouse.click(...(await nearTheLoss(page)));
    await page.getByLabel("Zoom in").click();
    await page.getByLabel("Only what led to the failure").check();
    return [await copied(page.locator("[data-link=view]")), await view(page)];
  });
  assert.match(seen[1], /^Lost/);
  for (const place of [deep, deep.replace("backup_reads/report.html", file)]) {
    await visit(place, async (page) => {
      await page.locator(".failure[open]:not(:has([data-passing]))").evaluateAll((all) => all.forEach((one) => (one.open = false)));
      assert.deepEqual(await view(page), seen);
      const { y } = await page.locator("details[open] .timeline").boundingBox();
      assert.ok(Math.abs(y) < 40, `the timeline begins at ${y}`);
    });
  }
  await visit(`${deep.split("?")[0]}?from=x&to=&item=none`, async (page) => assert.match(await ticks(page), /\d s/));
});

test("pointing near a lost packet explains it in a panel, and nothing has a native tooltip", async () => {
  await visit(sweep("backup_reads"), async (page) => {
    await page.mouse.move(...(await nearTheLoss(page)));
    assert.match(await detail(page), /^Lostprimary at .*a packet to backup is lostSent at .* by primary: sends a datagram of 8 bytes to backup:1$/);
    assert.equal(await page.locator("main title, main [title]").count(), 0);
    await page.locator("[data-witness] .witnessed").focus();
    assert.match(await text(page, "[data-witness] .detail"), /Read -> None/);
  });
});

test("the keyboard alone reaches events, pans and zooms", async () => {
  await visit(sweep("backup_reads"), async (page) => {
    for (let presses = 0; !(await page.evaluate(() => document.activeElement.matches("[data-timeline]"))); presses++) {
      assert.ok(presses < 60);
      await page.keyboard.press("Tab");
    }
    assert.match(await detail(page), / at \d/);
    const met = new Set();
    for (let presses = 0; presses < 12; presses++) {
      met.add(await detail(page));
      await page.keyboard.press("ArrowRight");
    }
    assert.ok([...met].some((words) => /^Sent.*Lost at/.test(words)), [...met].join("\n"));
    /** @type {() => Promise<string>} */
    const drawn = () => page.locator("[data-timeline] .stroke.message").first().getAttribute("x1");
    await page.getByRole("button", { name: "Failure", exact: true }).press("Enter");
    await page.locator("[data-timeline]").focus();
    for (const key of ["-", "Shift+ArrowLeft", "Shift+ArrowRight", "+"]) {
      const before = await drawn();
      await page.keyboard.press(key);
      assert.notEqual(await drawn(), before, key);
    }
  });
});

test("in a narrow window text keeps its size, and a finger pans", async () => {
  const phone = { viewport: { width: 360, height: 700 }, hasTouch: true };
  await visit(sweep("backup_reads"), async (page) => {
    assert.ok((await page.evaluate(() => document.documentElement.scrollWidth)) <= 360);
    const sizes = await page.locator("svg text").evaluateAll((all) => all.map((one) => parseFloat(getComputedStyle(one).fontSize) * one.getScreenCTM().a));
    assert.ok(sizes.length > 10 && Math.min(...sizes) >= 11, String(sizes));

    await page.locator("[data-timeline]").scrollIntoViewIfNeeded();
    const [before, box] = [await ticks(page), await page.locator("[data-timeline]").boundingBox()];
    const browser = await page.context().newCDPSession(page);
    for (const [type, x] of [["touchStart", 300], ["touchMove", 260], ["touchMove", 200], ["touchMove", 150]]) {
      await browser.send("Input.dispatchTouchEvent", { type, touchPoints: [{ x, y: box.y + 70 }] });
    }
    await browser.send("Input.dispatchTouchEvent", { type: "touchEnd", touchPoints: [] });
    assert.notEqual(await ticks(page), before);
  }, phone);
});

test("a report has its date and commit, and a button that copies its command", async () => {
  const git = spawnSync("git", ["rev-parse", "HEAD"], { cwd: import.meta.dirname, encoding: "utf8" });
  run("replay --claim queue_never --seed 0 --binaries bundle --report one.html");
  for (const file of [sweep("backup_reads"), "one.html"]) {
    await visit(file, async (page) => {
      const date = Date.parse((await text(page, "[data-provenance] time")).replace(" at ", " "));
      assert.ok(Math.abs(Date.now() - date) < 86_400_000);
      assert.ok((await text(page, "[data-provenance]")).includes(git.status === 0 ? git.stdout.trim() : "outside any git checkout"));
      const command = await copied(page.locator("[data-copy]"));
      assert.match(command, /^cargo seedbed replay /);
      assert.equal(command, await text(page, ".command pre"));
    });
  }
});
