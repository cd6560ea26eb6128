// What a reader learns from the report.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test } from "node:test";
import { run, sweep, text, visit } from "./desk.mjs";

test("a sweep that passes opens with its unexpected failures, then what is unverified, then the expected violations", async () => {
  await visit(sweep("tolerated known_bug_is_found excused durable twin_of", "0..200", 0), async (page) => {
    assert.match(await text(page, "h1"), /5 passed/);
    assert.match(await text(page, ".tally"), /1 unexpected failure.*1 claim and.*3 expected violations/s);
    const places = ["#unexpected li", "#unverified li", "#expected li", "#claims"];
    const tops = await Promise.all(places.map(async (place) => (await page.locator(place).first().boundingBox()).y));
    assert.deepEqual(tops, tops.toSorted((a, b) => a - b));
    assert.ok(tops[2] < page.viewportSize().height, "the expected violations begin on the first screen");
    assert.match(await text(page, "#unexpected li"), /^panic in \d+ of 200 runs of\s+tolerated bug/);
    assert.match(await text(page, "#unverified"), /excused claim lands no fault.*waives NeverLanded/s);
    assert.equal(await text(page, "#expected a"), "wrong-sum\nlost-ack\npanic");
  });
});

test("each node's log is beside the timeline, without its colours", async () => {
  await visit(sweep("backup_reads"), async (page) => {
    const [plot, log] = await Promise.all(["[data-timeline]", "[data-log]"].map((place) => page.locator(place).boundingBox()));
    assert.ok(log.x >= plot.x + plot.width && log.height > 100);
    assert.match(await text(page, "[data-log] li"), /primary: INFO specimens::replicated: holds 1$/m);
    await page.getByLabel("Log of").selectOption("primary");
    assert.doesNotMatch(await text(page, "[data-log] li"), /backup:/);
    await page.locator("[data-log] li").first().click();
    assert.match(await text(page, "[data-detail]"), /Log line.*primary.*holds/);
  });
});

test("the point of no return is found before the events that a long run shows", async () => {
  await visit(sweep("long_sequel", "0..4"), async (page) => {
    assert.match(await text(page, ".timeline .notice"), /leaves out [1-9]\d* before/);
    assert.match(await text(page, "[data-verdict]"), /From 1\.00\d s on, every try failed.*racer-1/s);
  });
});

test("the node that gave a stale answer is named, and no event has a raw address", async () => {
  await visit(sweep("backup_reads"), async (page) => {
    assert.match(await text(page, "pre.message"), /#0 was answered by primary, #1 by backup\./);
    assert.match(await text(page, "[data-steps]"), /Read -> None \[.*answered by backup\]/);
    const events = await text(page, "[data-listing] li");
    assert.match(events, /client 0: sends a datagram of 8 bytes to backup:1/);
    assert.doesNotMatch(events, /\d+\.\d+\.\d+\.\d+/);
  });
});

test("a witness has the lanes' names, the colours of the outcomes, and the attempt that timed out", async () => {
  await visit(sweep("retried_posting", "0..2"), async (page) => {
    assert.match(await text(page, "pre.message"), /key 1 \(#0, #1\) must take effect once/);
    assert.equal(await text(page, "[data-witness] .tick"), "client 0\nclient 0");
    assert.match(await text(page, "[data-timeline] [data-lane]"), /^client 0\n/);
    /** @type {(place: string) => Promise<string[]>} */
    const fills = (place) => page.locator(place).evaluateAll((all) => all.map((one) => getComputedStyle(one).color));
    const legend = [...(await fills(".key.unknown")), ...(await fills(".key.ok"))];
    assert.deepEqual(await fills("[data-witness] .span"), legend);
    assert.deepEqual(await fills("[data-timeline] .span.witnessed"), legend);
    assert.match(await text(page, "[data-witness]"), /#0 1 \(outcome unknown\).*Dashed got no answer/s);
    assert.doesNotMatch(await page.locator("main").innerText(), /process \d/);
  });
});

test("the filter for causes hides events, or says why it cannot", async () => {
  const cases = [
    [sweep("bystanders", "0..1"), /^\d+ of \d+ events cannot have led to the failure/],
    [sweep("hasty"), /^All \d+ events stay: the promise is about the final state/],
    [sweep("race_is_won", "0..4"), /^All \d+ events stay: the test’s own code/],
  ];
  for (const [file, words] of cases) {
    await visit(file, async (page) => {
      assert.ok(await page.locator("[data-causes]").isHidden());
      await page.getByLabel("Only what led to the failure").check();
      assert.match(await page.locator("[data-causes]").innerText(), words);
    });
  }
});

test("the numbers of the steps are those that --without takes", async () => {
  const file = sweep("backup_reads");
  const rows = await visit(file, (page) => page.locator("[data-steps] li").evaluateAll((all) => all.map((row) => [row.firstChild.textContent, row.lastChild.textContent])));
  const { repro } = JSON.parse(readFileSync("backup_reads/summary.json", "utf8")).claims[0].failures[0];
  const replay = `replay backup_reads/${repro} --binaries bundle`;
  const listed = run(replay).split("--without can leave out:")[1];
  const numbered = rows.filter(([number]) => number);
  assert.equal(numbered.length, 3);
  for (const [number, words] of numbered) {
    const sort = words.match(/Read|Write|backup/)[0];
    assert.match(listed, new RegExp(`^ +${number}  .*${sort}`, "mi"));
    assert.match(run(`${replay} --without ${number}`, 0), /holds/);
  }
});

test("goodput falls where its fault begins", async () => {
  await visit(sweep("load_recovers", "0..1"), async (page) => {
    const start = Number(await page.locator("[data-goodput] .fault").getAttribute("x"));
    const points = await page.locator("[data-goodput] .served").evaluate((line) => [...line.points].map(({ x, y }) => ({ x, y })));
    const none = Math.max(...points.map(({ y }) => y));
    const fall = points.findIndex(({ y }) => y === none);
    assert.ok(Math.abs(points[fall].x - start) < 1, `it falls at ${points[fall].x}, and the fault begins at ${start}`);
    assert.equal(points[fall - 1].x, points[fall].x);
  });
});

test("a check that returns false is named, with its place and its values", async () => {
  await visit(sweep("queue_never", "0..1"), async (page) => {
    assert.match(await text(page, "pre.message"), /invariant "has-room" returned false.*queue: right digits is 9/s);
    assert.match(await text(page, ".columns .faint"), /drawn\.rs:\d+/);
  });
});

test("the nearest passing run is drawn with the failing one, and the event where they part is marked", async () => {
  await visit(sweep("backup_reads"), async (page) => {
    assert.match(await text(page, "[data-neighbour] > p"), /pass without step \d, “.*backup/);
    assert.match(await text(page, "[data-side=failing] .parting"), /primary: a packet to backup is lost/);
    assert.match(await text(page, "[data-side=passing] .parting"), /backup: receives/);
    const marks = await page.locator(".timeline line.parting").evaluateAll((all) => all.map((line) => line.getBoundingClientRect().x));
    assert.deepEqual(marks, [marks[0], marks[0]]);
    assert.match(await text(page, "[data-timeline] .label"), /Read -> N/);
    assert.match(await text(page, "[data-passing] .label"), /Read -> S/);
    assert.equal(await page.locator("[data-passing] .fault").count(), 0);
  });
});
