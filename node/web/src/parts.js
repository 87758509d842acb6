// Pieces that the views share. Templates put every value in as text, so no name is ever read as markup.

import { isOld, need } from "./answers.js";
import { ask } from "./api.js";
import { html, nothing } from "./lit-html.js";
import { choose, current } from "./state.js";
import { clock, duration, isTimeZone, percent, timeZone } from "./words.js";

export const COLOURS = { blue: "#0072b2", green: "#009e73", orange: "#d55e00", pink: "#a8508a", grey: "#9aa6b2", ink: "#1c2733" };

/** @type {(text: unknown) => unknown} */
export const hint = (text) => html`<p class="hint">${text}</p>`;

/** @type {(colour: string, text: string) => unknown} */
export const key = (colour, text) => html`<span class="key" style="--colour: ${colour}">${text}</span>`;

/** @type {(colour: string, label: string) => unknown} */
export const badge = (colour, label) => html`<span class="badge" style="--colour: ${colour}">${label}</span>`;

/** A name from the data. It keeps its own direction of writing, and a word that is too long is cut short. @type {(name: string | null | undefined) => unknown} */
export const named = (name) => (name ? html`<bdi title=${name}>${name}</bdi>` : "");

/** @type {(names: string[]) => unknown} */
export const streetsInOrder = (names) => names.map((name, at) => html`${at ? " → " : ""}${named(name)}`);

/** @type {(text: unknown, onClick: () => void) => unknown} */
export const link = (text, onClick) => html`<button class="link" @click=${onClick}>${text}</button>`;

/** @type {(share: number) => unknown} */
export const bar = (share) => html`<span class="bar"><i style="--share: ${100 * share}%"></i>${percent(share)}</span>`;

/** @type {(header: string[], rows: unknown[][]) => unknown} */
export const table = (header, rows) => html`
  <div class="scroll">
    <table>
      <tr>${header.map((name) => html`<th scope="col">${name}</th>`)}</tr>
      ${rows.map((cells) => html`<tr>${cells.map((cell) => html`<td>${cell}</td>`)}</tr>`)}
    </table>
  </div>`;

/**
 * The chances add up to one.
 * @param {Place[]} places
 * @param {(place: Place) => void} show
 */
export function placeTable(places, show) {
  const row = (/** @type {Place} */ place, /** @type {number} */ at) => [
    badge(COLOURS.pink, String(at + 1)),
    link(named([place.name, place.zone].filter(Boolean).join(", ") || "an unnamed road"), () => show(place)),
    duration(place.seconds),
    bar(place.probability),
  ];
  const elsewhere = places.reduce((rest, place) => rest - place.probability, 1);
  return table(["", "Near", "In", "Chance"], [...places.map(row), ...(elsewhere > 0.005 ? [["", "Anywhere else", "", bar(elsewhere)]] : [])]);
}

/**
 * An answer's value, marked where it is old; or why there is none.
 * @template T
 * @param {import("./answers.js").Answer<T>} answer
 * @param {(value: T) => unknown} draw
 */
export function shown(answer, draw) {
  const { value, problem, time } = answer;
  if (value === undefined) return hint(problem && !problem.isTrouble ? `${problem.message}.` : "Waiting for the node…");
  const mark = isOld(answer) ? html`<p class="as-of">Old: as of ${clock(time, { second: "2-digit" })}</p>` : nothing;
  return html`${mark}<div class=${isOld(answer) ? "old" : nothing}>${draw(value)}</div>`;
}

/**
 * A date or a time means nothing without its zone, so that goes into the address with it.
 * @param {string} name
 */
const choosing = (name) => (/** @type {Event} */ event) => {
  const { value, type, validity } = /** @type {HTMLInputElement} */ (event.target);
  // One that is half typed has no value yet.
  if (validity.badInput) return;
  choose(type.startsWith("date") && value ? { [name]: value, tz: timeZone() } : { [name]: value });
};

/**
 * A box for one choice. A search is taken as it is typed, and anything else once it is entered.
 * @param {string} label
 * @param {string} name
 * @param {{type?: string, placeholder?: string, suggestions?: string[], onEnter?: () => void}} how
 */
export function field(label, name, { type = "text", placeholder = "", suggestions, onEnter } = {}) {
  const list = suggestions && html`<datalist id="${name}-list">${suggestions.map((text) => html`<option value=${text}></option>`)}</datalist>`;
  return html`
    <label class=${type}>
      <span>${label}</span>
      <input
        type=${type}
        autocomplete="off"
        placeholder=${placeholder}
        list=${suggestions ? `${name}-list` : nothing}
        .value=${current().choices[name] ?? ""}
        @input=${type === "search" ? choosing(name) : nothing}
        @change=${choosing(name)}
        @keydown=${(/** @type {KeyboardEvent} */ { key }) => key === "Enter" && onEnter?.()}
      />
    </label>
    ${list}`;
}

/**
 * The choice if it is one of the options, and else the first of them.
 * @type {(name: string, options: string[]) => string}
 */
export const picked = (name, options) => options.find((option) => option === current().choices[name]) ?? options[0];

/** @type {(label: string, name: string, options: Record<string, string>) => unknown} */
export function menu(label, name, options) {
  const chosen = picked(name, Object.keys(options));
  const items = Object.entries(options).map(([value, text]) => html`<option value=${value} .selected=${value === chosen}>${text}</option>`);
  return html`<label><span>${label}</span><select aria-label=${label} @change=${choosing(name)}>${items}</select></label>`;
}

/** @type {(label: string, name: string, isOn: boolean) => unknown} */
export const toggle = (label, name, isOn) =>
  html`<label class="toggle"><input type="checkbox" .checked=${isOn} @change=${() => choose({ [name]: isOn ? "no" : "yes" })} />${label}</label>`;

const TIME_ZONES = ["UTC", ...Intl.supportedValuesOf("timeZone")];

export function timeZoneField() {
  const { tz } = current().choices;
  const warning = tz && !isTimeZone(tz) ? html`<p class="warning">There is no time zone “${tz}”, so times are in ${timeZone()}.</p>` : nothing;
  return html`${field("Time zone", "tz", { placeholder: timeZone(), suggestions: TIME_ZONES })}${warning}`;
}

/** The chosen zone set, if there is any, and a menu where there are several. */
export function zoneSet() {
  /** @type {import("./answers.js").Answer<{sets: {name: string, version: string}[]}>} */
  const listed = need("zone sets", null, 10, (signal) => ask("zones", { signal }));
  const sets = listed.value?.sets ?? [];
  const names = sets.map(({ name }) => name);
  const chooser = names.length > 1 ? menu("Zones", "zones", Object.fromEntries(names.map((name) => [name, name]))) : nothing;
  return { set: sets.find(({ name }) => name === picked("zones", names)), chooser, isKnown: listed.value !== undefined };
}
