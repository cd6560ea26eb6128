
// Links that bring a view back, and buttons that copy. A link ends `#ANCHOR` or `#ANCHOR?STATE`.

/** @type {() => {target: ?HTMLElement, state: ?URLSearchParams}} */
function readLink() {
  const [anchor, state] = location.hash.slice(1).split("?");
  return { target: document.getElementById(anchor), state: state ? new URLSearchParams(state) : null };
}

/** Also puts it in the address bar. @type {(within: Element, state: ?URLSearchParams) => string} */
function writeLink(within, state) {
  history.replaceState(null, "", `#${within.closest("[data-anchor]").id}${state ? `?${state}` : ""}`);
  return location.href;
}

/** @type {(button: HTMLElement, text: () => string) => void} */
function copyOnClick(button, text) {
  const label = button.textContent;
  button.addEventListener("click", async () => {
    const words = text();
    try {
      await navigator.clipboard.writeText(words);
      button.textContent = "Copied";
      setTimeout(() => (button.textContent = label), 1500);
    } catch {
      // A page that is served over plain HTTP has no clipboard.
      prompt("Copy this:", words);
    }
  });
}
