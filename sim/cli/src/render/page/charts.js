
// Goodput, and the odds of failing, over time.

/** @typedef {{tries: number, moments: {time: number, after: ?string, failed: number}[], point_of_no_return: ?number}} Odds */

/** @type {(figure: Element, label: string, span: number[], most: number, unit: string) => [SVGElement, Scale, Scale]} */
function chart(figure, label, [from, to], most, unit) {
  const [svg, width] = canvas(figure, 160, label);
  const [x, y] = [scale(from, to, 100, width - 30), scale(0, most, 140, 14)];
  for (const value of [0, most]) {
    shape(svg, "line", { class: "rule", x1: x(from), x2: x(to), y1: y(value), y2: y(value) });
    shape(svg, "text", { class: "tick", x: x(from) - 10, y: y(value) + 4, "text-anchor": "end" }, `${value} ${unit}`);
  }
  return [svg, x, y];
}

/** @type {(figure: Element, bySecond: number[][], faults: Span[]) => void} */
function drawGoodput(figure, bySecond, faults) {
  const [end, most] = [bySecond.length * 1e9, bySecond.reduce((most, [begun]) => Math.max(most, begun), 1)];
  const [svg, x, y] = chart(figure, "Goodput over time", [0, end], most, "a second");
  timeAxis(svg, x, 0, end, y(most), y(0));
  for (const fault of faults.filter(({ start }) => start < end)) {
    const width = Math.max(x(Math.min(fault.end ?? end, end)) - x(fault.start), 3);
    tooltip(shape(svg, "rect", { class: "span fault", x: x(fault.start), y: y(most), width, height: y(0) - y(most) }), fault.words);
  }
  ["offered", "served"].forEach((line, column) => {
    const points = bySecond.map((counts, second) => [x((second + 0.5) * 1e9), y(counts[column])]);
    shape(svg, "polyline", { class: `stroke ${line}`, points: points.join(" ") });
  });
}

/** @type {(figure: Element, odds: Odds) => void} */
function drawOdds(figure, { tries, moments, point_of_no_return }) {
  const [svg, x, y] = chart(figure, "How many tries failed, from each moment on", [-0.5, moments.length - 0.5], tries, "failed");
  const width = Math.min((x(1) - x(0)) * 0.6, 60);
  moments.forEach(({ time, after, failed }, at) => {
    const style = at >= (point_of_no_return ?? Infinity) ? "span breach" : "span odds";
    const box = { x: x(at) - width / 2, y: y(failed), width, height: Math.max(y(0) - y(failed), 1), rx: 2 };
    tooltip(shape(svg, "rect", { class: style, ...box }), `${failed} of ${tries} failed after ${seconds(time)} ${after ?? ""}`);
    tick(svg, x(at), y(0), y(0), after === null ? "the start" : seconds(time, 3));
  });
}
