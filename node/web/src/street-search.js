// Finds a street by name, and offers what a click on it would do.

import { need } from "./answers.js";
import { ask } from "./api.js";
import { html, nothing } from "./lit-html.js";
import { field, hint, link, shown } from "./parts.js";
import { choose } from "./state.js";

/**
 * @param {import("./main.js").Stage} stage
 * @param {Record<string, (spot: Spot) => void>} actions By their labels.
 */
export function streetSearch({ choices, atlas }, actions) {
  const name = choices.street?.trim();

  /** @param {Street} street */
  function row(street) {
    const act = (/** @type {(spot: Spot) => void} */ action) => () => {
      atlas.showClosely(street);
      action(street);
      choose({ street: "" });
      /** @type {HTMLElement | null} */ (document.querySelector(".streets input"))?.focus();
    };
    const buttons = Object.entries(actions).map(
      ([label, action]) => html`<button aria-label="${label}: ${street.name}" @click=${act(action)}>${label}</button>`,
    );
    return html`<li>${link(street.name, () => atlas.showClosely(street))}${buttons}</li>`;
  }

  /** @type {import("./answers.js").Answer<{streets: Street[]}> | null} */
  const found = name ? need("streets", name, Infinity, (signal) => ask("streets", { signal, query: { name } })) : null;
  const list = found && shown(found, ({ streets }) => (streets.length ? html`<ul>${streets.map(row)}</ul>` : hint("No street has that in its name.")));
  return html`<div class="streets">${field("Find a street", "street", { type: "search" })}${list ?? nothing}</div>`;
}
