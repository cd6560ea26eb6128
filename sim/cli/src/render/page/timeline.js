
// A lane for each client and node, which can be moved, zoomed and cut down to the failure's causes.

/** @typedef {{id: ?number, time: number, lane: string, kind: string, cause: ?number, words: string, is_causal: boolean}} Happening */
/** @typedef {{lanes: string[], start: number, end: ?number, kind: string, words: string, is_witnessed: boolean, is_causal: boolean}} Span */
/** @typedef {{events: Happening[], operations: Span[], faults: Span[], earlier_events: number, broken_at: ?number}} Recorded */

const [LANE, GUTTER, TOP] = [38, 110, 22];
const MOST_LISTED = 500;
/** For each kind of event, its mark and how far below the lane's middle it sits. */
const MARKS = {
  write: ["M-2-2h4v4h-4Z", 9], sync: ["M0-4L4 0L0 4L-4 0Z", 9], life: ["M0-6L5 4H-5Z", 0], log: ["M-3 0a3 3 0 1 0 6 0a3 3 0 1 0-6 0", 14],
  lose: ["M-4-3l1-1l7 7l-1 1ZM4-3l-1-1l-7 7l1 1Z", 0], damage: ["M0 6L5-4H-5Z", 9], other: ["M-.5-3h1v6h-1Z", 0],
};

class Timeline {
  /** @param {Element} section @param {Recorded} recorded @param {?Odds} odds */
  constructor(section, recorded, odds) {
    this.section = section;
    this.recorded = recorded;
    this.figure = section.querySelector("[data-timeline]");
    this.causalSwitch = section.querySelector("[data-causal]");
    this.noReturn = odds?.point_of_no_return ? odds.moments[odds.point_of_no_return].time : null;
    this.byId = new Map(recorded.events.filter(({ id }) => id !== null).map((event) => [event.id, event]));
    const { events, operations, faults, broken_at } = recorded;
    const clients = operations.flatMap(({ lanes }) => lanes);
    const names = new Set([...clients, ...events.map(({ lane }) => lane), ...faults.flatMap(({ lanes }) => lanes)]);
    /** @type {(lane: string) => number} */
    const rank = (lane) => (clients.includes(lane) ? 0 : lane === "test" ? 1 : 2);
    this.lanes = [...names].sort((a, b) => rank(a) - rank(b) || a.localeCompare(b, "en", { numeric: true }));

    const first = recorded.earlier_events ? events[0].time : 0;
    const last = Math.max(events.at(-1)?.time ?? 0, broken_at ?? 0);
    const witnessed = operations.filter(({ is_witnessed }) => is_witnessed);
    const starts = [...witnessed, ...faults].map(({ start }) => start).filter((start) => start < broken_at);
    const near = starts.length ? [Math.max(Math.min(...starts), first), broken_at] : [first, broken_at ?? last];
    /** @type {(span: number[]) => number[]} */
    const padded = ([from, to]) => [from - (to - from) * 0.06 - 1e3, to + (to - from) * 0.12 + 1e3];
    this.views = { all: padded([first, last]), failure: padded(near) };
    this.view = this.views.failure;
    this.listen();
  }

  listen() {
    this.causalSwitch.addEventListener("change", () => this.draw());
    for (const button of this.section.querySelectorAll("[data-zoom]")) {
      const name = button.dataset.zoom;
      button.addEventListener("click", () => (name in this.views ? this.show(this.views[name]) : this.zoom(name === "in" ? 0.5 : 2, 0.5)));
    }
    /** @type {(clientX: number) => number} */
    const across = (clientX) => (clientX - this.figure.getBoundingClientRect().left - GUTTER) / (this.figure.clientWidth - GUTTER);
    this.figure.addEventListener("dblclick", (click) => this.zoom(0.3, across(click.clientX)));
    this.figure.addEventListener("wheel", (wheel) => {
      if (!wheel.ctrlKey && !wheel.metaKey) return;
      wheel.preventDefault();
      this.zoom(wheel.deltaY < 0 ? 0.8 : 1.25, across(wheel.clientX));
    });
    this.figure.addEventListener("pointermove", (move) => {
      if (move.buttons !== 1 || move.movementX === 0) return;
      this.figure.setPointerCapture(move.pointerId);
      const shift = (across(0) - across(move.movementX)) * (this.view[1] - this.view[0]);
      this.show(this.view.map((time) => time + shift));
    });
  }

  /** @param {number} factor @param {number} anchor How far across the view the time that stays put is. */
  zoom(factor, anchor) {
    const [from, to] = this.view;
    const span = Math.min(Math.max((to - from) * factor, 1e3), 2 * (this.views.all[1] - this.views.all[0]));
    const start = from + (to - from - span) * anchor;
    this.show([start, start + span]);
  }

  /** @param {number[]} view */
  show(view) {
    this.view = view;
    this.draw();
  }

  draw() {
    const [from, to] = this.view;
    /** @type {(item: {is_causal: boolean}) => boolean} */
    const isKept = (item) => item.is_causal || !this.causalSwitch.checked;
    /** @type {(span: Span) => boolean} */
    const isInView = (span) => isKept(span) && span.start <= to && (span.end ?? to) >= from;
    const bottom = TOP + this.lanes.length * LANE;
    const [svg, width] = canvas(this.figure, bottom + 20, "What each client and node did");
    const x = scale(from, to, GUTTER, width);
    /** @type {(lane: string) => number} */
    const y = (lane) => TOP + (this.lanes.indexOf(lane) + 0.5) * LANE;
    for (const lane of this.lanes) {
      shape(svg, "rect", { class: "lane", x: 0, y: y(lane) - LANE / 2 + 1, width, height: LANE - 2, rx: 4 });
      tooltip(shape(svg, "text", { x: 8, y: y(lane) + 4, "font-weight": 600, "data-lane": "" }, fitted(lane, GUTTER - 14)), lane);
    }
    const plot = shape(svg, "svg", { x: GUTTER, width: width - GUTTER, height: bottom + 20, viewBox: `${GUTTER} 0 ${width - GUTTER} ${bottom + 20}` });
    timeAxis(plot, x, from, to, TOP, bottom);
    const [faults, operations] = [this.recorded.faults.filter(isInView), this.recorded.operations.filter(isInView)];
    /** @type {(span: Span, style: string, height: number) => void} */
    const band = (span, style, height) => {
      const [left, right] = [x(Math.max(span.start, from)), x(Math.min(span.end ?? to, to))];
      for (const lane of span.lanes) {
        const box = { class: `span ${style}`, x: left, y: y(lane) - height / 2, width: Math.max(right - left, 4), height, rx: 2 };
        tooltip(shape(plot, "rect", box), `${seconds(span.start)} ${span.words}`);
      }
    };
    faults.forEach((fault) => band(fault, "fault", LANE - 2));
    const kept = this.recorded.events.filter(isKept);
    kept.forEach((event) => this.drawEvent(plot, event, x, y));
    operations.forEach((one) => band(one, outcomeClass(one) + (one.is_witnessed ? " witnessed" : ""), 10));
    this.drawLabels(plot, [...faults, ...operations], x, y);
    this.drawMoment(plot, this.noReturn, "point of no return", "end", x, bottom);
    this.drawMoment(plot, this.recorded.broken_at, "promise broken", "start", x, bottom);
    this.list(kept.filter(({ time }) => from <= time && time <= to));
  }

  /** @param {Element} plot @param {Happening} event @param {Scale} x @param {(lane: string) => number} y */
  drawEvent(plot, event, x, y) {
    const cause = this.byId.get(event.cause);
    if (event.time < this.view[0] || (cause ?? event).time > this.view[1]) return;
    const words = `${seconds(event.time)} ${event.lane}: ${event.words}`;
    if (cause && cause.lane !== event.lane) {
      const ends = { x1: x(cause.time), y1: y(cause.lane), x2: x(event.time), y2: y(event.lane) };
      tooltip(shape(plot, "line", { class: event.kind === "lose" ? "stroke lose" : "stroke message", ...ends }), words);
      if (event.kind !== "lose") return;
    }
    const kind = event.kind in MARKS ? event.kind : "other";
    const [d, drop] = MARKS[kind];
    tooltip(shape(plot, "path", { class: `ink ${kind}`, d, transform: `translate(${x(event.time)} ${y(event.lane) + drop})` }), words);
  }

  /** Each gets the room up to the next in its lane.
   * @param {Element} plot @param {Span[]} spans @param {Scale} x @param {(lane: string) => number} y */
  drawLabels(plot, spans, x, y) {
    /** @type {Map<string, number>} */
    const limits = new Map();
    for (const span of spans.toSorted((a, b) => b.start - a.start)) {
      const left = x(Math.max(span.start, this.view[0]));
      for (const lane of span.lanes) {
        const words = fitted(span.words.replace(/^(#\d+) process \d+:/, "$1"), (limits.get(lane) ?? x(this.view[1])) - left - 4);
        if (words) shape(plot, "text", { class: "label", x: left + 2, y: y(lane) - 8 }, words);
        limits.set(lane, left);
      }
    }
  }

  /** @param {Element} plot @param {?number} time @param {string} words @param {string} side @param {Scale} x @param {number} bottom */
  drawMoment(plot, time, words, side, x, bottom) {
    if (time === null) return;
    shape(plot, "line", { class: `stroke breach ${side === "end" ? "dashed" : ""}`, x1: x(time), x2: x(time), y1: 4, y2: bottom });
    const at = x(time) + (side === "end" ? -5 : 5);
    shape(plot, "text", { class: "ink breach", x: at, y: 15, "text-anchor": side, "font-weight": 600 }, words);
  }

  /** @param {Happening[]} events */
  list(events) {
    const logs = events.filter(({ kind }) => kind === "log");
    const listed = (events.length > MOST_LISTED && logs.length > 0 ? logs : events).slice(-MOST_LISTED);
    const cut = listed.length < events.length ? `; zoom in to list more than these ${listed.length}` : "";
    const [summary, list] = this.section.querySelector("[data-listing]").children;
    summary.textContent = `${events.length} events in view, ${logs.length} of them log lines${cut}`;
    list.replaceChildren();
    for (const { time, lane, words } of listed) {
      const item = element(list, "li");
      element(item, "time", seconds(time));
      element(item, "span", `${lane}: ${words}`);
    }
  }
}
