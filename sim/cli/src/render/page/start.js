
// Draws each failure once it is open, as only then does it have a width.

/** @type {Map<Element, () => void>} */
const painters = new Map();

/** @type {(container: Element) => () => void} */
function painter(container) {
  const story = JSON.parse(container.querySelector("script").textContent);
  const section = container.querySelector(".timeline");
  const timeline = section && new Timeline(section, story.timeline, story.odds);
  return () => {
    timeline?.draw();
    for (const figure of container.querySelectorAll("figure")) {
      const { witness, goodput, odds } = figure.dataset;
      if (witness !== undefined) drawWitness(figure, story.witnesses[witness], story.lines ?? {});
      if (goodput !== undefined) drawGoodput(figure, story.goodput[goodput], story.timeline?.faults ?? []);
      if (odds !== undefined) drawOdds(figure, story.odds);
    }
  };
}

/** @type {() => void} */
function paint() {
  for (const container of document.querySelectorAll(".story")) {
    if (container.closest("details:not([open])")) continue;
    if (!painters.has(container)) painters.set(container, painter(container));
    painters.get(container)();
  }
}

/** @type {() => void} */
function openLinked() {
  document.getElementById(location.hash.slice(1))?.setAttribute("open", "");
}

for (const failure of document.querySelectorAll(".failure")) failure.addEventListener("toggle", paint);
addEventListener("resize", paint);
addEventListener("hashchange", openLinked);
openLinked();
paint();
