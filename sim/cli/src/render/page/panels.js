
// The words around the timeline: one item's details, the nodes' logs, and what the filter did.

const MOST_LISTED = 500;
/** For each end of the chain of causes, why everything may count. */
const ALL_CAUSAL = {
  witness: "each of them can have reached the witness’s operations by a chain of messages",
  node: "each of them can have reached the node that failed by a chain of messages",
  "final-state": "the promise is about the final state, which anything earlier can have changed",
  test: "the test’s own code found the failure, and it may have looked at any node",
};

/** @type {(panel: Element, lines: ?string[]) => void} */
function showDetail(panel, lines) {
  const [heading, ...rest] = lines ?? ["", "Point at an event, or tab to the timeline and use the arrow keys."];
  panel.replaceChildren();
  if (heading) element(panel, "b", heading);
  for (const line of rest) element(panel, "p", line);
}

/** @type {(list: Element, items: Item[]) => HTMLElement[]} */
function listEvents(list, items) {
  list.replaceChildren();
  return items.map(({ event: { time, lane, words } }) => {
    const row = element(list, "li");
    element(row, "time", seconds(time));
    element(row, "span", `${lane}: ${words}`);
    return row;
  });
}

/** @type {(details: Element, inView: Item[]) => void} */
function showListing(details, inView) {
  const [summary, list] = details.children;
  const cut = inView.length > MOST_LISTED ? `; zoom in to list more than the last ${MOST_LISTED}` : "";
  summary.textContent = `${inView.length} events in view${cut}`;
  listEvents(list, inView.slice(-MOST_LISTED));
}

/** @type {(notice: HTMLElement, isOn: boolean, root: ?string, all: Item[], inView: Item[]) => void} */
function showCauses(notice, isOn, root, all, inView) {
  const [hidden, hiddenInView] = [all, inView].map((items) => items.filter(({ is_causal }) => !is_causal).length);
  notice.hidden = !isOn;
  notice.textContent = hidden
    ? `${hidden} of ${all.length} events cannot have led to the failure, and are hidden. ${hiddenInView || "None"} of them would be in this view.`
    : `All ${all.length} events stay: ${ALL_CAUSAL[root] ?? "none could be ruled out"}.`;
}

/** The lines near the view. Those outside it are faint, as they may say how things came to be. */
class LogPanel {
  /** @param {Element} section @param {Item[]} items @param {(item: Item) => void} choose */
  constructor(section, items, choose) {
    this.list = section.querySelector("[data-log]");
    this.picker = section.querySelector("[data-log-of]");
    this.lines = items.filter(({ event }) => event?.kind === "log");
    this.choose = choose;
    for (const node of [...new Set(this.lines.map(({ event }) => event.lane))].sort()) this.picker.add(new Option(node, node));
  }

  /** @param {number} from @param {number} to @param {(item: Item) => boolean} isKept */
  show(from, to, isKept) {
    const lines = this.lines.filter((line) => isKept(line) && [line.event.lane, ""].includes(this.picker.value));
    const first = Math.max(lines.findLastIndex(({ time }) => time < from) - 20, 0);
    const near = lines.slice(first, first + MOST_LISTED);
    const rows = listEvents(this.list, near);
    near.forEach((line, at) => {
      rows[at].classList.toggle("faint", line.time < from || line.time > to);
      rows[at].addEventListener("click", () => this.choose(line));
    });
    if (lines.length === 0) element(this.list, "li", "Nothing was logged.");
    if (lines.length > near.length) element(this.list, "li", `${lines.length - near.length} more lines are further from this view.`);
    const inView = rows.find((row) => !row.classList.contains("faint")) ?? rows.at(-1);
    this.list.scrollTop = inView?.offsetTop ?? 0;
  }
}
