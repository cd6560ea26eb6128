
// Goodput, and the odds of failing, over time.

/** @typedef {{tries: number, moments: {time: number, after: ?string, failed: number}[], point_of_no_return: ?number}} Odds */
/** @typedef {{start: number, end: number, begun: number, ok: number}} Stretch */

/** @type {(figure: Element, label: string, span: number[], most: number, unit: string, least?: number) => [SVGElement, Scale, Scale]} */
function chart(figure, label, [from, to], most, unit, least) {
  const [svg, width] = describedCanvas(figure, 160, label, least);
  const [x, y] = [scale(from, to, 80, width - 24), scale(0, most, 140, 14)];
  for (const value of [0, most]) {
    shape(svg, "line", { class: "rule", x1: x(from), x2: x(to), y1: y(value), y2: y(value) });
    shape(svg, "text", { class: "tick", x: x(from) - 10, y: y(value) + 4, "text-anchor": "end" }, `${value}${unit}`);
  }
  return [svg, x, y];
}

/** For a failure that was saved with its counts by the second only. @type {(bySecond: number[][]) => Stretch[]} */
function wholeSeconds(bySecond) {
  return bySecond.map(([begun, ok], second) => ({ start: second * 1e9, end: (second + 1) * 1e9, begun, ok }));
}

/** Each rate is level across its stretch: a slope would begin before its cause.
 * @type {(figure: Element, stretches: Stretch[], faults: Span[]) => void} */
function drawGoodput(figure, stretches, faults) {
  /** @type {(stretch: Stretch, count: number) => number} */
  const rate = ({ start, end }, count) => (count * 1e9) / Math.max(end - start, 25e7);
  const end = stretches.at(-1)?.end ?? 1e9;
  const most = Math.ceil(stretches.reduce((most, one) => Math.max(most, rate(one, one.begun)), 1));
  const [svg, x, y] = chart(figure, "Goodput over time", [0, end], most, " /s");
  timeAxis(svg, x, 0, end, y(most), y(0));
  for (const fault of faults.filter(({ start }) => start < end)) {
    const width = Math.max(x(Math.min(fault.end ?? end, end)) - x(fault.start), 3);
    const band = shape(svg, "rect", { class: "span fault", x: x(fault.start), y: y(most), width, height: y(0) - y(most) });
    describe(band, `${seconds(fault.start)} ${fault.words}`);
  }
  for (const [line, count] of [["offered", "begun"], ["served", "ok"]]) {
    const points = stretches.flatMap((one) => [one.start, one.end].map((time) => [x(time), y(rate(one, one[count]))]));
    shape(svg, "polyline", { class: `stroke ${line}`, points: points.join(" ") });
  }
}

/** @type {(figure: Element, odds: Odds) => void} */
function drawOdds(figure, { tries, moments, point_of_no_return }) {
  const label = "How many tries failed, from each moment on";
  const [svg, x, y] = chart(figure, label, [-0.5, moments.length - 0.5], tries, " failed");
  const [width, every] = [Math.min((x(1) - x(0)) * 0.7, 60), Math.ceil(62 / (x(1) - x(0)))];
  moments.forEach(({ time, after, failed }, at) => {
    const style = at >= (point_of_no_return ?? Infinity) ? "span breach" : "span odds";
    const box = { x: x(at) - width / 2, y: y(failed), width, height: Math.max(y(0) - y(failed), 1), rx: 2 };
    describe(shape(svg, "rect", { class: style, ...box }), `${failed} of ${tries} failed after ${seconds(time)} ${after ?? ""}`);
    if (at % every === 0) tick(svg, x(at), y(0), y(0), after === null ? "the start" : seconds(time, 3));
  });
}
