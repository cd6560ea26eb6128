
// Moves a timeline by pointer, touch, wheel and keyboard.

/** A press that moves less than this many pixels is a click. */
const SLACK = 4;

/** @type {(timeline: Timeline, plot: Plot) => void} */
function steerByPointer(timeline, plot) {
  const { figure } = plot;
  /** @type {(clientX: number) => number} */
  const across = (clientX) => (clientX - figure.getBoundingClientRect().left - plot.gutter) / (plot.width - plot.gutter);
  /** @type {?{x: number, isDrag: boolean}} */
  let press = null;
  figure.addEventListener("pointerdown", (down) => {
    press = { x: down.clientX, isDrag: false };
    // The shape under the pointer is gone with the next drawing.
    figure.setPointerCapture(down.pointerId);
  });
  figure.addEventListener("pointermove", (move) => {
    if (!press) return timeline.preview(plot.itemAt(move));
    if (!press.isDrag && Math.abs(move.clientX - press.x) < SLACK) return;
    const share = across(press.x) - across(move.clientX);
    press = { x: move.clientX, isDrag: true };
    timeline.pan(share);
  });
  figure.addEventListener("pointerup", (up) => {
    if (press && !press.isDrag) timeline.choose(plot.itemAt(up));
    press = null;
  });
  figure.addEventListener("pointercancel", () => (press = null));
  figure.addEventListener("pointerleave", () => timeline.preview(null));
  figure.addEventListener("dblclick", (click) => timeline.zoom(0.3, across(click.clientX)));
  figure.addEventListener("wheel", (wheel) => {
    if (wheel.ctrlKey || wheel.metaKey) timeline.zoom(wheel.deltaY < 0 ? 0.8 : 1.25, across(wheel.clientX));
    else if (Math.abs(wheel.deltaX) > Math.abs(wheel.deltaY)) timeline.pan(wheel.deltaX / plot.width);
    else return;
    wheel.preventDefault();
  });
}

/** @type {(timeline: Timeline, plot: Plot) => void} */
function steerByKeys(timeline, plot) {
  /** @type {() => Item[]} */
  const items = () => plot.run.items.filter((item) => timeline.isKept(item));
  /** @type {() => ?Item} */
  const current = () => (items().includes(timeline.chosen) ? timeline.chosen : (items().find(({ time }) => time >= plot.from) ?? null));
  /** @type {(by: number) => void} */
  const step = (by) => timeline.choose(items()[items().indexOf(current()) + by] ?? current());
  /** To the item that is nearest in time, in the next lane that has one. @type {(by: number) => void} */
  const changeLane = (by) => {
    const from = current();
    for (let at = timeline.lanes.indexOf(from?.lanes[0]) + by; from && at in timeline.lanes; at += by) {
      const inLane = items().filter(({ lanes }) => lanes[0] === timeline.lanes[at]);
      const [nearest] = inLane.sort((a, b) => Math.abs(a.time - from.time) - Math.abs(b.time - from.time));
      if (nearest) return timeline.choose(nearest);
    }
  };
  plot.figure.addEventListener("focus", () => plot.figure.matches(":focus-visible") && timeline.choose(current()));
  plot.figure.addEventListener("keydown", (press) => {
    const act = {
      ArrowLeft: () => (press.shiftKey ? timeline.move("left") : step(-1)),
      ArrowRight: () => (press.shiftKey ? timeline.move("right") : step(1)),
      ArrowUp: () => changeLane(-1),
      ArrowDown: () => changeLane(1),
      "+": () => timeline.move("in"),
      "=": () => timeline.move("in"),
      "-": () => timeline.move("out"),
      Escape: () => timeline.choose(null),
    }[press.key];
    if (!act || press.ctrlKey || press.metaKey || press.altKey) return;
    press.preventDefault();
    act();
  });
}
