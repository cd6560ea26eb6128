
// A checker's witness: a cycle of dependencies, or operations in real-time order.

/** @typedef {{index: number, process: number, client?: number, invoked: number, completed: ?number, outcome: string, words: ?string}} Witnessed */
/** @typedef {{name: string, words: string, operations: Witnessed[], cycle: {kind: string, why: string}[], culprit?: number}} Witness */
/** @typedef {Record<string, number>} Lines */

const EDGE_NAMES = { ww: "overwritten by", wr: "read by", rw: "missed", process: "same caller, then", realtime: "ended before" };

/** @type {(figure: Element, witness: Witness, lines: Lines) => void} */
function drawWitness(figure, witness, lines) {
  if (witness.cycle.length > 0) drawCycle(figure, witness, lines);
  else if (witness.operations.length > 0) drawOrder(figure, witness, lines);
}

/** @type {(operation: Witnessed, lines: Lines) => string} */
function whoRan({ index, process, client }, lines) {
  return (client === undefined ? `process ${process}` : `client ${client}`) + (index in lines ? `, line ${lines[index]}` : "");
}

/** @type {(figure: Element, witness: Witness, lines: Lines) => void} */
function drawOrder(figure, witness, lines) {
  const [row, left] = [30, Math.max(...witness.operations.map((one) => whoRan(one, lines).length)) * LETTER_WIDTH + 16];
  const operations = witness.operations.toSorted((a, b) => a.invoked - b.invoked);
  const ends = operations.flatMap(({ invoked, completed }) => [invoked, completed ?? invoked]);
  const order = [...new Set(ends)].sort((a, b) => a - b);
  const [svg, width] = describedCanvas(figure, operations.length * row + 4, "The operations of the witness", 480);
  const x = scale(0, order.length - 0.5, left, width - 8);
  operations.forEach((operation, at) => {
    const y = at * row + 4;
    const start = x(order.indexOf(operation.invoked));
    const end = operation.completed === null ? width - 8 : x(order.indexOf(operation.completed));
    const style = `span ${outcomeClass(operation)} ${operation.index === witness.culprit ? "witnessed" : ""}`;
    const words = `#${operation.index} ${operation.words ?? operation.outcome}`;
    shape(svg, "text", { class: "tick", x: left - 12, y: y + 15, "text-anchor": "end" }, whoRan(operation, lines));
    describe(shape(svg, "rect", { class: style, x: start, y, width: end - start, height: row - 8, rx: 4 }), words);
    // Inside the bar if the words fit, and otherwise wherever there is the most room.
    const inside = { room: end - start - 12, x: start + 6, anchor: "start" };
    const places = [inside, { room: width - end - 12, x: end + 6, anchor: "start" }, { room: start - left - 6, x: start - 6, anchor: "end" }];
    const place = fitted(words, inside.room) === words ? inside : places.sort((a, b) => b.room - a.room)[0];
    shape(svg, "text", { x: place.x, y: y + 15, "text-anchor": place.anchor }, fitted(words, place.room));
  });
  const caption = "Each bar runs from a request to its answer, so one that ends before another begins took effect first.";
  const hasUnknown = operations.some(({ outcome }) => outcome === "unknown");
  const legend = [
    " Green was acknowledged.",
    hasUnknown ? " Dashed got no answer, so it has no end: it may take effect at any later time, or never." : "",
    witness.culprit === undefined ? "" : ` The red outline is on #${witness.culprit}, where the promise breaks.`,
  ].join("");
  element(figure, "p", caption + legend).className = "faint";
}

/** @type {(figure: Element, witness: Witness, lines: Lines) => void} */
function drawCycle(figure, { operations, cycle }, lines) {
  const count = operations.length;
  const [boxWidth, boxHeight] = [150, 42];
  const height = count === 2 ? 170 : Math.min(130 + 50 * count, 900);
  const [svg, width] = describedCanvas(figure, height, "A cycle of transactions", 640);
  const radii = [Math.min(width / 2 - boxWidth, 130 + 45 * count), height / 2 - 28];
  /** @type {(turn: number) => number[]} */
  const point = (turn) => {
    const angle = Math.PI * (1 + (2 * turn) / count);
    return [width / 2 + radii[0] * Math.cos(angle), height / 2 + radii[1] * Math.sin(angle)];
  };
  /** @type {(spot: number[], turn: number) => boolean} */
  const isInBox = ([x, y], turn) =>
    Math.abs(x - point(turn)[0]) < boxWidth / 2 + 3 && Math.abs(y - point(turn)[1]) < boxHeight / 2 + 3;
  operations.forEach((operation, at) => {
    const arc = Array.from({ length: 200 }, (_, step) => point(at + step / 200));
    const path = arc.filter((spot) => !isInBox(spot, at) && !isInBox(spot, at + 1));
    if (path.length > 2) {
      shape(svg, "polyline", { class: "stroke witnessed", points: path.join(" ") });
      const [[x0, y0], [x1, y1]] = [path[path.length - 3], path[path.length - 1]];
      const turned = `translate(${x1} ${y1}) rotate(${(Math.atan2(y1 - y0, x1 - x0) * 180) / Math.PI})`;
      shape(svg, "path", { class: "ink witnessed", d: "M2 0L-10 6V-6Z", transform: turned });
    }
    const [[x, y], [middleX, middleY], { kind }] = [point(at), point(at + 0.5), cycle[at]];
    shape(svg, "text", { class: "label", x: middleX, y: middleY - 8, "text-anchor": "middle" }, `${EDGE_NAMES[kind]} (${kind})`);
    const box = { x: x - boxWidth / 2, y: y - boxHeight / 2, width: boxWidth, height: boxHeight, rx: 6 };
    describe(shape(svg, "rect", { class: `span ${outcomeClass(operation)}`, ...box }), operation.words ?? operation.outcome);
    shape(svg, "text", { x, y: y - 3, "text-anchor": "middle", "font-weight": 600 }, `#${operation.index}`);
    shape(svg, "text", { x, y: y + 13, "text-anchor": "middle" }, whoRan(operation, lines));
  });
  element(figure, "p", "Each arrow means “must come before”. They close a circle, so no order satisfies them all.").className = "faint";
}
