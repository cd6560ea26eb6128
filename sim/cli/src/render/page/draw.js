// Drawing primitives. Text only ever goes in as text nodes.
"use strict";

/** @typedef {Record<string, string | number>} Attributes */
/** @typedef {(value: number) => number} Scale */

const LETTER_WIDTH = 6.6;

/** @type {(parent: Element, tag: string, attributes: Attributes, text?: string) => SVGElement} */
function shape(parent, tag, attributes, text) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, String(value));
  if (text !== undefined) element.textContent = text;
  parent.append(element);
  return element;
}

/** @type {(parent: Element, tag: string, text?: string) => HTMLElement} */
function element(parent, tag, text = "") {
  return parent.appendChild(Object.assign(document.createElement(tag), { textContent: text }));
}

/** Has the panel under its figure show `words` while `target` is pointed at or has the focus.
 * @type {(target: SVGElement, words: string) => void} */
function describe(target, words) {
  const panel = target.closest("figure").querySelector(".detail");
  target.setAttribute("tabindex", "0");
  target.setAttribute("aria-label", words);
  for (const event of ["pointerenter", "focus"]) target.addEventListener(event, () => (panel.textContent = words));
}

/** One unit is one pixel, so text keeps its size. A figure that needs `least` scrolls if it has less.
 * @type {(figure: Element, height: number, label: string, least?: number) => [SVGElement, number]} */
function canvas(figure, height, label, least = 0) {
  const width = Math.max(figure.clientWidth, least, 240);
  figure.replaceChildren();
  return [shape(figure, "svg", { width, height, role: "group", "aria-label": label }), width];
}

/** A canvas with a panel for `describe`.
 * @type {(figure: Element, height: number, label: string, least?: number) => [SVGElement, number]} */
function describedCanvas(figure, height, label, least) {
  const made = canvas(figure, height, label, least);
  element(figure, "p").className = "detail";
  return made;
}

/** @type {(from: number, to: number, left: number, right: number) => Scale} */
function scale(from, to, left, right) {
  return (value) => left + ((value - from) / (to - from || 1)) * (right - left);
}

/** @type {(words: string, width: number) => string} */
function fitted(words, width) {
  const most = Math.floor(width / LETTER_WIDTH);
  return words.length <= most ? words : most < 3 ? "" : words.slice(0, most - 1) + "…";
}

/** @type {(nanos: number, digits?: number) => string} */
function seconds(nanos, digits = 6) {
  return `${(nanos / 1e9).toFixed(digits)} s`;
}

/** @type {(svg: Element, x: number, top: number, bottom: number, label: string) => void} */
function tick(svg, x, top, bottom, label) {
  shape(svg, "line", { class: "rule", x1: x, x2: x, y1: top, y2: bottom });
  shape(svg, "text", { class: "tick", x, y: bottom + 13, "text-anchor": "middle" }, label);
}

/** Ticks at round times between `from` and `to`.
 * @type {(svg: Element, x: Scale, from: number, to: number, top: number, bottom: number) => void} */
function timeAxis(svg, x, from, to, top, bottom) {
  const rough = Math.max(((to - from) * 90) / (x(to) - x(from)), 1);
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = power * ([1, 2, 5].find((factor) => factor * power >= rough) ?? 10);
  const digits = Math.max(0, 9 - Math.floor(Math.log10(step)));
  for (let time = Math.ceil(Math.max(from, 0) / step) * step; time <= to; time += step) {
    tick(svg, x(time), top, bottom, seconds(time, digits));
  }
}

/** @type {(operation: {kind?: string, outcome?: string}) => string} */
function outcomeClass({ kind, outcome }) {
  return { ok: "ok", failed: "refused" }[kind ?? outcome ?? ""] ?? "unknown";
}
