// What the report draws.
import assert from "node:assert/strict";
import { readFileSync, writeFileSync } from "node:fs";
import { test } from "node:test";
import { run, sweep, text, visit } from "./desk.mjs";

const TAG = "<img src=x onerror=alert(1)>";

test("markup in a node's name, its logs and a violation stays text", async () => {
  const file = sweep("markup", "0..1");
  // The simulator refuses such a name, but a folder may come from anywhere.
  const details = `markup/${JSON.parse(readFileSync("markup/summary.json", "utf8")).claims[0].failures[0].details}`;
  writeFileSync(details, readFileSync(details, "utf8").replaceAll("speaker", `</script>${TAG}`));
  run("report markup");
  await visit(file, async (page) => {
    assert.equal(await page.locator("img").count(), 0);
    for (const place of [".failure h2", "pre.message", "[data-log] li", "[data-log-of] option", "[data-listing] li"]) {
      assert.ok((await text(page, place)).includes(TAG), place);
    }
    await page.locator("[data-log] li").first().click();
    assert.ok((await text(page, "[data-detail]")).includes(TAG));
    assert.equal(await page.locator("[data-lane]").first().getAttribute("data-lane"), `</script>${TAG}`);
    assert.equal(await page.locator("img").count(), 0);
    assert.match(await text(page, "[data-listing] li"), /INFO specimens: <\/script>/);
  });
});

test("a failure has its steps, lanes, fault band and point of no return, in light and dark", async () => {
  await visit(sweep("hasty"), async (page) => {
    assert.match(await text(page, ".failure h2"), /Broken promise: hasty store keeps what it acknowledged/);
    assert.match(await text(page, ".columns .steps"), /Add\(0\).*cut the power of store/s);
    assert.equal(await text(page, "[data-timeline] [data-lane]"), "client 0\nstore");
    for (const mark of [".span.fault", ".span.witnessed", ".stroke.message", ".ink.write", ".ink.log"]) {
      assert.ok(await page.locator(`[data-timeline] ${mark}`).count(), mark);
    }
    assert.ok(await page.locator("[data-odds] .breach").count());
    assert.match(await text(page, "#faults"), /power-loss/);
    const background = () => page.evaluate(() => getComputedStyle(document.body).backgroundColor);
    const light = await background();
    await page.emulateMedia({ colorScheme: "dark" });
    assert.notEqual(await background(), light);
  });
});

test("the timeline zooms and moves, and one switch hides the bystanders", async () => {
  await visit(sweep("bystanders", "0..1"), async (page) => {
    const messages = () => page.locator("[data-timeline] .stroke.message").count();
    const ticks = () => text(page, "[data-timeline] .tick");
    const all = await messages();
    assert.ok(all > 100);
    await page.getByLabel("Zoom in").click();
    assert.ok((await messages()) < all * 0.7);

    await page.locator("[data-timeline]").scrollIntoViewIfNeeded();
    const [before, box] = [await ticks(), await page.locator("[data-timeline]").boundingBox()];
    await page.mouse.move(box.x + 500, box.y + 40);
    await page.mouse.down();
    await page.mouse.move(box.x + 300, box.y + 40, { steps: 2 });
    await page.mouse.up();
    assert.notEqual(await ticks(), before);

    await page.getByRole("button", { name: "All", exact: true }).click();
    await page.getByLabel("Squeeze idle time").uncheck();
    assert.match(await ticks(), /^0\.0 s\n0\.2 s/);
    await page.getByLabel("Only what led to the failure").check();
    assert.equal(await messages(), 1);
  });
});

test("a run of a million events opens as a window, and says so", async () => {
  await visit(sweep("long_run", "1..2"), async (page) => {
    assert.match(await text(page, ".timeline .notice"), /window of 6000 events.*leaves out 744000 before/s);
    assert.ok((await page.locator("[data-timeline] .stroke.message").count()) > 1000);
  });
});

test("goodput and a witness from a run are drawn", async () => {
  await visit(sweep("load_recovers", "0..1"), async (page) => {
    assert.equal(await page.locator("[data-goodput] polyline").count(), 2);
  });
  await visit(sweep("forgetful"), async (page) => {
    assert.equal(await page.locator("[data-witness] .span").count(), 2);
    assert.match(await page.locator("[data-witness] .witnessed").getAttribute("aria-label"), /Read -> None/);
  });
});

test("check draws the cycle of a history file", async () => {
  /** @type {(process: number, type: string, read: string, written: string) => string} */
  const entry = (process, type, read, written) =>
    JSON.stringify({ process, type, value: [["r", read, type === "ok" ? [] : null], ["append", written, 1]] });
  const entries = ["invoke", "ok"].flatMap((type) => [entry(0, type, "x", TAG), entry(1, type, TAG, "x")]);
  writeFileSync("skew.jsonl", entries.join("\n"));
  run("check skew.jsonl --model list-append --report skew.html");
  await visit("skew.html", async (page) => {
    assert.equal(await page.locator("[data-witness] polyline").count(), 2);
    assert.match(await text(page, "[data-witness]"), /missed \(rw\).*process 1, line 2/s);
    assert.ok((await text(page, "pre")).includes(TAG));
  });
});
