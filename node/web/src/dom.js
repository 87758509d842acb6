// Builds the page. Strings always become text nodes, so no name from the cluster is ever read as markup.

/** @typedef {Node | string} Child */

export const COLOURS = { blue: "#0072b2", green: "#009e73", orange: "#d55e00", pink: "#cc79a7", grey: "#9aa6b2", ink: "#1c2733" };

/** @type {(id: string) => HTMLElement} */
export const byId = (id) => /** @type {HTMLElement} */ (document.getElementById(id));

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {object} properties
 * @param {Child[]} children
 */
export function make(tag, properties = {}, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

/** @type {(text: string) => HTMLElement} */
export const hint = (text) => make("p", { className: "hint" }, text);

/** @type {(colour: string, text: string) => HTMLElement} */
export const key = (colour, text) => make("span", { className: "key", style: `--colour: ${colour}` }, text);

/** @type {(text: string, onclick: () => void) => HTMLElement} */
export const link = (text, onclick) => make("button", { className: "link", onclick }, text);

/** @type {(share: number) => HTMLElement} */
export const bar = (share) =>
  make("span", { className: "bar" }, make("i", { style: `--share: ${100 * share}%` }), `${(100 * share).toFixed(share < 0.1 ? 1 : 0)}%`);

/** @type {(header: string[], rows: Child[][]) => HTMLElement} */
export function table(header, rows) {
  const row = (/** @type {"th" | "td"} */ tag, /** @type {Child[]} */ cells) => make("tr", {}, ...cells.map((cell) => make(tag, {}, cell)));
  return make("div", { className: "scroll" }, make("table", {}, row("th", header), ...rows.map((cells) => row("td", cells))));
}

/** @type {(seconds: number | null) => string} */
export const duration = (seconds) => (seconds === null ? "" : seconds < 90 ? `${Math.round(seconds)}\u00a0s` : `${Math.round(seconds / 60)}\u00a0min`);
