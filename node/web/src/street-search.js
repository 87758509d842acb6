// Finds a street by name, and offers what a click on it would do.

import { need } from "./answers.js";
import { ask } from "./api.js";
import { html, nothing } from "./lit-html.js";
import { field, hint, link, named, shown } from "./parts.js";
import { choose, current, redraw } from "./state.js";

/** The text on which Enter was pressed. Its first street is taken once that is known. */
let entered = "";

/**
 * @param {import("./main.js").Stage} stage
 * @param {Record<string, (spot: Spot) => void>} actions By their labels. Enter does the first.
 */
export function streetSearch({ choices, atlas }, actions) {
  const name = choices.street?.trim();

  /** @type {(street: Street, action: (spot: Spot) => void) => void} */
  function act(street, action) {
    /** @type {HTMLElement | null} */ (document.querySelector(".streets input"))?.focus();
    atlas.showClosely(street);
    action(street);
    choose({ street: "" });
  }

  function onEnter() {
    entered = current().choices.street?.trim() ?? "";
    redraw();
  }

  /** @param {Street} street */
  function row(street) {
    const buttons = Object.entries(actions).map(
      ([label, action]) => html`<button aria-label="${label}: ${street.name}" @click=${() => act(street, action)}>${label}</button>`,
    );
    return html`<li>${link(named(street.name), () => atlas.showClosely(street))}${buttons}</li>`;
  }

  /** @type {import("./answers.js").Answer<{streets: Street[]}> | null} */
  const found = name ? need("streets", name, Infinity, (signal) => ask("streets", { signal, query: { name } })) : null;
  if (entered && entered === name && found?.value) {
    entered = "";
    const [first] = found.value.streets;
    if (first) act(first, Object.values(actions)[0]);
  }
  const list = found && shown(found, ({ streets }) => (streets.length ? html`<ul>${streets.map(row)}</ul>` : hint("No street has that in its name.")));
  return html`<div class="streets">${field("Find a street", "street", { type: "search", onEnter })}${list ?? nothing}</div>`;
}
