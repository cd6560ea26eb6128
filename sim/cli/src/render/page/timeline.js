
// What a failure's timeline shows: the stretch in view, its switches, and the chosen item.

/** @typedef {{parted_at: ?number, timeline: ?Recorded}} Neighbour */

class Timeline {
  /** @param {Element} section @param {{timeline: Recorded, odds: ?Odds, neighbour: ?Neighbour}} story */
  constructor(section, { timeline: recorded, odds, neighbour }) {
    this.section = section;
    this.root = recorded.causal_root;
    this.causalSwitch = section.querySelector("[data-causal]");
    this.squeezeSwitch = section.querySelector("[data-squeeze]");
    this.plots = [new Plot(section.querySelector("[data-timeline]"), new Run(recorded, ""))];
    if (neighbour?.timeline) this.plots.push(new Plot(section.querySelector("[data-passing]"), new Run(neighbour.timeline, "passing-")));
    /** @type {?Item} */
    this.chosen = null;
    const runs = this.plots.map(({ run }) => run);
    const clients = new Set(runs.flatMap(({ clients }) => clients));
    /** @type {(lane: string) => number} */
    const rank = (lane) => (clients.has(lane) ? 0 : lane === "test" ? 2 : 1);
    const names = new Set(runs.flatMap(({ items }) => items.flatMap(({ lanes }) => lanes)));
    this.lanes = [...names].sort((a, b) => rank(a) - rank(b) || a.localeCompare(b, "en", { numeric: true }));

    const { events, operations, faults, broken_at } = recorded;
    /** @type {Moment} */
    const parting = { time: neighbour?.parted_at ?? null, words: "the runs part", style: "parting dashed" };
    const noReturn = odds?.point_of_no_return ? odds.moments[odds.point_of_no_return].time : null;
    this.moments = [
      [{ time: broken_at, words: "promise broken", style: "breach" }, { time: noReturn, words: "point of no return", style: "breach dashed" }, parting],
      [parting],
    ];
    const first = recorded.earlier_events ? events[0].time : 0;
    const last = Math.max(events.at(-1)?.time ?? 0, broken_at ?? 0);
    const witnessed = operations.filter(({ is_witnessed }) => is_witnessed);
    const starts = [...witnessed, ...faults].map(({ start }) => start).filter((start) => start < broken_at);
    const near = starts.length ? [Math.max(Math.min(...starts), first), broken_at] : [first, broken_at ?? last];
    this.spans = { all: [first, last], failure: near };
    this.times = [first, last, ...near, ...runs.flatMap(({ times }) => times)];
    this.ruler = new Ruler(this.times, this.squeezeSwitch.checked);
    this.view = this.viewOf("failure");
    this.log = new LogPanel(section, runs[0].items, (item) => this.choose(item));
    this.listen();
  }

  listen() {
    for (const input of [this.causalSwitch, this.log.picker]) input.addEventListener("change", () => this.draw());
    this.squeezeSwitch.addEventListener("change", () => {
      this.ruler = new Ruler(this.times, this.squeezeSwitch.checked);
      this.move("failure");
    });
    for (const button of this.section.querySelectorAll("[data-move]")) button.addEventListener("click", () => this.move(button.dataset.move));
    for (const plot of this.plots) {
      steerByPointer(this, plot);
      steerByKeys(this, plot);
    }
  }

  /** A view is a stretch of the ruler's places. @param {string} name */
  viewOf(name) {
    const [from, to] = this.spans[name].map((time) => this.ruler.placeOf(time));
    const length = to - from || 1;
    return [from - length * 0.04, to + length * 0.13];
  }

  /** @param {Item} item */
  isKept(item) {
    return item.is_causal || !this.causalSwitch.checked;
  }

  /** @param {string} name */
  move(name) {
    if (name in this.spans) return this.show(this.viewOf(name));
    if (name === "left" || name === "right") return this.pan(name === "left" ? -0.3 : 0.3);
    const at = this.chosen && scale(this.view[0], this.view[1], 0, 1)(this.ruler.placeOf(this.chosen.time));
    this.zoom(name === "in" ? 0.5 : 2, this.chosen && at >= 0 && at <= 1 ? at : 0.5);
  }

  /** @param {number} share Of the view's width. */
  pan(share) {
    this.show(this.view.map((place) => place + share * (this.view[1] - this.view[0])));
  }

  /** @param {number} factor @param {number} anchor How far across the view the time that stays put is. */
  zoom(factor, anchor) {
    const [from, to] = this.view;
    const [first, last] = this.viewOf("all");
    const span = Math.min(Math.max((to - from) * factor, 1), 2 * (last - first));
    const start = from + (to - from - span) * anchor;
    this.show([start, start + span]);
  }

  /** @param {number[]} view */
  show(view) {
    this.view = view;
    this.draw();
  }

  /** It stays in the panel, and is brought into view. @param {?Item} item */
  choose(item) {
    this.chosen = item;
    const isOutOfView = item && !this.plots.some(({ spots }) => spots.some((spot) => spot.item === item));
    if (isOutOfView) this.pan(scale(this.view[0], this.view[1], -0.5, 0.5)(this.ruler.placeOf(item.time)));
    this.preview(null);
  }

  /** Explains `item`, or else the chosen one. @param {?Item} item */
  preview(item) {
    const shown = item ?? this.chosen;
    for (const plot of this.plots) plot.mark(shown);
    const owner = this.plots.find(({ run }) => run.items.includes(shown));
    showDetail(this.section.querySelector("[data-detail]"), owner ? owner.run.explain(shown) : null);
  }

  draw() {
    const [{ lanes, ruler, view }, squeezes, isKept] = [this, this.squeezeSwitch.checked, this.isKept.bind(this)];
    this.plots.forEach((plot, at) => plot.draw({ lanes, ruler, view, squeezes, isKept, moments: this.moments[at] }));
    const { from, to, run } = this.plots[0];
    const events = run.items.filter(({ event }) => event);
    const inView = events.filter(({ time }) => from <= time && time <= to);
    showListing(this.section.querySelector("[data-listing]"), inView.filter(isKept));
    showCauses(this.section.querySelector("[data-causes]"), this.causalSwitch.checked, this.root, events, inView);
    this.log.show(from, to, isKept);
    this.preview(null);
  }

  /** All that a link needs to bring this view back. @returns {URLSearchParams} */
  save() {
    const [from, to] = this.view.map((place) => String(this.ruler.timeAt(place)));
    const state = new URLSearchParams({ from, to });
    if (this.chosen) state.set("item", this.chosen.key);
    if (this.causalSwitch.checked) state.set("causes", "1");
    if (!this.squeezeSwitch.checked) state.set("even", "1");
    if (this.log.picker.value) state.set("log", this.log.picker.value);
    return state;
  }

  /** @param {URLSearchParams} state */
  restore(state) {
    [this.causalSwitch.checked, this.squeezeSwitch.checked] = [state.has("causes"), !state.has("even")];
    this.log.picker.value = state.get("log") ?? "";
    this.ruler = new Ruler(this.times, this.squeezeSwitch.checked);
    const view = ["from", "to"].map((end) => this.ruler.placeOf(parseFloat(state.get(end))));
    const hasView = view.every(Number.isFinite) && view[0] < view[1];
    const item = this.plots.flatMap(({ run }) => run.items).find(({ key }) => key === state.get("item")) ?? null;
    this.chosen = item;
    this.show(hasView ? view : this.viewOf("failure"));
    if (!hasView) this.choose(item);
  }
}
