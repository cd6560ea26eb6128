
// Draws each failure once it is open, as only then does it have a width, and follows links.

/** @typedef {{timeline: ?Timeline, width: number, draw: () => void}} Painter */

/** @type {Map<Element, Painter>} */
const painters = new Map();

/** @type {(container: Element) => Painter} */
function painter(container) {
  const story = JSON.parse(container.querySelector("script").textContent);
  const section = container.querySelector(".timeline");
  const timeline = section && new Timeline(section, story);
  for (const button of container.querySelectorAll("[data-link]")) {
    copyOnClick(button, () => writeLink(button, button.dataset.link === "view" ? timeline.save() : null));
  }
  const draw = () => {
    timeline?.draw();
    for (const figure of container.querySelectorAll("figure")) {
      const { witness, goodput, odds } = figure.dataset;
      if (witness !== undefined) drawWitness(figure, story.witnesses[witness], story.lines ?? {});
      if (goodput !== undefined) drawGoodput(figure, story.timeline?.loads[goodput] ?? wholeSeconds(story.goodput[goodput]), story.timeline?.faults ?? []);
      if (odds !== undefined) drawOdds(figure, story.odds);
    }
  };
  return { timeline, width: 0, draw };
}

/** @type {() => void} */
function paint() {
  for (const container of document.querySelectorAll(".story")) {
    if (container.closest("details:not([open])")) continue;
    if (!painters.has(container)) painters.set(container, painter(container));
    const own = painters.get(container);
    if (own.width !== container.clientWidth) own.draw();
    own.width = container.clientWidth;
  }
}

/** Scrolls only once all is drawn, as drawing moves what is below it. @type {() => void} */
function followLink() {
  const { target, state } = readLink();
  if (target instanceof HTMLDetailsElement) target.open = true;
  paint();
  const timeline = state && painters.get(target?.querySelector(".story"))?.timeline;
  timeline?.restore(state);
  (timeline?.section ?? target)?.scrollIntoView();
}

for (const button of document.querySelectorAll("[data-copy]")) copyOnClick(button, () => button.previousElementSibling.textContent);
for (const failure of document.querySelectorAll(".failure")) failure.addEventListener("toggle", paint);
// A link that is already in the address bar changes no hash.
addEventListener("click", ({ target }) => target.closest?.("a")?.hash === location.hash && followLink());
addEventListener("resize", paint);
addEventListener("hashchange", followLink);
followLink();
