
// Draws one run, with a lane for each client and node, and finds the item nearest to a point.

/** What to draw of a run, and where.
 * @typedef {{lanes: string[], ruler: Ruler, view: number[], squeezes: boolean, isKept: (item: Item) => boolean, moments: Moment[]}} Frame */
/** @typedef {{time: ?number, words: string, style: string}} Moment */
/** @typedef {{item: Item, left: number, right: number, y: number}} Spot */

const [LANE, MOMENT_ROW, REACH] = [38, 15, 24];
/** For each kind of event, its mark and how far below the lane's middle it sits. */
const MARKS = {
  write: ["M-2-2h4v4h-4Z", 9], sync: ["M0-4L4 0L0 4L-4 0Z", 9], life: ["M0-6L5 4H-5Z", 0], log: ["M-3 0a3 3 0 1 0 6 0a3 3 0 1 0-6 0", 14],
  lose: ["M-4-3l1-1l7 7l-1 1ZM4-3l-1-1l-7 7l1 1Z", 0], damage: ["M0 6L5-4H-5Z", 9], other: ["M-.5-3h1v6h-1Z", 0],
};

class Plot {
  /** @param {HTMLElement} figure @param {Run} run */
  constructor(figure, run) {
    this.figure = figure;
    this.run = run;
    /** Where each item in view is. @type {Spot[]} */
    this.spots = [];
  }

  /** @param {Frame} frame */
  draw({ lanes, ruler, view, squeezes, isKept, moments }) {
    [this.from, this.to] = view.map((place) => ruler.timeAt(place));
    const inView = moments.filter(({ time }) => time !== null && this.from <= time && time <= this.to);
    this.top = 6 + MOMENT_ROW * Math.max(moments.filter(({ time }) => time !== null).length, 1);
    this.bottom = this.top + lanes.length * LANE;
    const [svg, width] = canvas(this.figure, this.bottom + 20, "What each client and node did");
    [this.gutter, this.width, this.spots] = [width < 560 ? 72 : 110, width, []];
    const across = scale(view[0], view[1], this.gutter, width);
    /** @type {Scale} */
    this.x = (time) => across(ruler.placeOf(time));
    /** @type {(lane: string) => number} */
    this.y = (lane) => this.top + (lanes.indexOf(lane) + 0.5) * LANE;
    for (const lane of lanes) {
      shape(svg, "rect", { class: "lane", x: 0, y: this.y(lane) - LANE / 2 + 1, width, height: LANE - 2, rx: 4 });
      shape(svg, "text", { x: 6, y: this.y(lane) + 4, "font-weight": 600, "data-lane": lane }, fitted(lane, this.gutter - 10));
    }
    const size = { width: width - this.gutter, height: this.bottom + 20 };
    this.area = shape(svg, "svg", { x: this.gutter, ...size, viewBox: `${this.gutter} 0 ${size.width} ${size.height}` });
    if (squeezes) this.drawUnevenAxis(ruler);
    else timeAxis(this.area, this.x, this.from, this.to, this.top, this.bottom);

    const kept = this.run.items.filter(isKept);
    const spans = kept.filter(({ event, operation, fault, time }) => !event && time <= this.to && ((operation ?? fault).end ?? this.to) >= this.from);
    for (const item of spans.filter(({ fault }) => fault)) this.drawSpan(item, "fault", LANE - 2);
    for (const item of kept.filter(({ event }) => event)) this.drawEvent(item);
    for (const item of spans.filter(({ operation }) => operation)) {
      this.drawSpan(item, outcomeClass(item.operation) + (item.operation.is_witnessed ? " witnessed" : ""), 10);
    }
    this.drawLabels(spans.map(({ operation, fault }) => operation ?? fault));
    inView.forEach((moment, row) => this.drawMoment(svg, moment, row));
    this.ring = shape(svg, "rect", { class: "ring", rx: 8, visibility: "hidden" });
  }

  /** Ticks at times when something happened, far enough apart to be read. @param {Ruler} ruler */
  drawUnevenAxis(ruler) {
    const ticks = [];
    for (const time of ruler.times.filter((time) => this.from <= time && this.x(time) <= this.width - 36)) {
      if (this.x(time) >= (ticks.length ? this.x(ticks.at(-1)) + 100 : this.gutter + 36)) ticks.push(time);
    }
    const digits = ticks.every((time, at) => at === 0 || time - ticks[at - 1] > 1e6) ? 3 : 6;
    for (const time of ticks) tick(this.area, this.x(time), this.top, this.bottom, seconds(time, digits));
  }

  /** @param {Item} item @param {string} style @param {number} height */
  drawSpan(item, style, height) {
    const { start, end } = item.operation ?? item.fault;
    const left = this.x(Math.max(start, this.from));
    const right = Math.max(this.x(Math.min(end ?? this.to, this.to)), left + 4);
    for (const y of item.lanes.map(this.y)) {
      shape(this.area, "rect", { class: `span ${style}`, x: left, y: y - height / 2, width: right - left, height, rx: 2 });
      // A fault is picked by the top of its band, which leaves the rest to what happens under it.
      this.spots.push({ item, left, right, y: item.fault ? y - 14 : y - 3 });
    }
  }

  /** @param {Item} item */
  drawEvent(item) {
    const { time, lane, kind } = item.event;
    const cause = this.run.byId.get(item.event.cause);
    if (time < this.from || (cause ?? item).time > this.to) return;
    const [mark, isMessage] = [kind in MARKS ? kind : "other", cause && cause.lane !== lane];
    const [x, y] = [this.x(time), this.y(lane) + MARKS[mark][1]];
    if (isMessage) {
      const ends = { x1: this.x(cause.time), y1: this.y(cause.lane), x2: x, y2: y };
      shape(this.area, "line", { class: kind === "lose" ? "stroke lose" : "stroke message", ...ends });
    }
    if (!isMessage || kind === "lose") shape(this.area, "path", { class: `ink ${mark}`, d: MARKS[mark][0], transform: `translate(${x} ${y})` });
    if (time <= this.to) this.spots.push({ item, left: x, right: x, y });
  }

  /** Each gets the room up to the next in its lane. @param {Span[]} spans */
  drawLabels(spans) {
    /** @type {Map<string, number>} */
    const limits = new Map();
    for (const span of spans.toSorted((a, b) => b.start - a.start)) {
      const left = this.x(Math.max(span.start, this.from));
      for (const lane of span.lanes) {
        const words = fitted(span.label ?? span.words, (limits.get(lane) ?? this.width) - left - 4);
        if (words) shape(this.area, "text", { class: "label", x: left + 2, y: this.y(lane) - 8 }, words);
        limits.set(lane, left);
      }
    }
  }

  /** @param {Element} svg @param {Moment} moment @param {number} row */
  drawMoment(svg, { time, words, style }, row) {
    const [x, y] = [this.x(time), MOMENT_ROW * (row + 1)];
    const fitsRight = x + 8 + words.length * LETTER_WIDTH * 1.1 < this.width;
    shape(svg, "line", { class: `stroke ${style}`, x1: x, x2: x, y1: y - 10, y2: this.bottom });
    shape(svg, "text", { class: `ink label ${style}`, x: x + (fitsRight ? 5 : -5), y, "text-anchor": fitsRight ? "start" : "end", "font-weight": 600 }, words);
  }

  /** The nearest within reach, so that a small mark is a large target. @param {MouseEvent} pointer @returns {?Item} */
  itemAt({ clientX, clientY }) {
    const box = this.figure.getBoundingClientRect();
    const [x, y] = [clientX - box.left, clientY - box.top];
    let [nearest, least] = [null, REACH];
    for (const spot of this.spots) {
      const distance = Math.hypot(Math.max(spot.left - x, x - spot.right, 0), spot.y - y);
      // Of events at one spot, a loss says more than the sending that it follows.
      if (distance < least || (distance === least && spot.item.event?.kind === "lose")) [nearest, least] = [spot.item, distance];
    }
    return nearest;
  }

  /** @param {?Item} item */
  mark(item) {
    const spot = this.spots.find((spot) => spot.item === item);
    this.ring.setAttribute("visibility", spot ? "visible" : "hidden");
    const box = spot ? { x: spot.left - 8, y: spot.y - 8, width: spot.right - spot.left + 16, height: item.event ? 16 : 22 } : {};
    for (const [name, value] of Object.entries(box)) this.ring.setAttribute(name, String(value));
  }
}
