// Who was in one zone, when and for how long.

import { need } from "./answers.js";
import { ask } from "./api.js";
import { html, nothing } from "./lit-html.js";
import { hint, named, shown, table } from "./parts.js";
import { choose } from "./state.js";
import { clock, counted, dayOf, duration, present, whole } from "./words.js";

const LISTED = 20;
const SECONDS = 60;

/** @type {(time: string | null) => string} */
const when = (time) => (time ? clock(time, { month: "short", day: "numeric", timeZoneName: undefined }) : "not seen");

/** @type {(visits: Visit[], days: string) => unknown} */
function listing(visits, days) {
  if (visits.length === 0) return hint(`No vehicle was there ${days}.`);
  const vehicles = new Set(visits.map(({ vehicle }) => vehicle)).size;
  const median = Float64Array.from(visits, ({ seconds }) => seconds).sort()[visits.length >> 1];
  const begins = (/** @type {Visit} */ { entered, left }) => Date.parse(entered ?? left ?? "") || 0;
  const latest = visits.toSorted((a, b) => begins(b) - begins(a)).slice(0, LISTED);
  const rows = latest.map(({ vehicle, entered, left, seconds }) => [named(vehicle), when(entered), when(left), duration(seconds)]);
  const usualStay = visits.length > 1 ? `Half lasted ${duration(median)} or less.` : "";
  return html`
    <p>${counted(visits.length, "visit")} by ${counted(vehicles, "vehicle")} ${days}. ${usualStay}</p>
    ${table(["Vehicle", "Entered", "Left", "Stayed"], rows)} ${visits.length > LISTED ? hint(`And ${whole(visits.length - LISTED)} earlier.`) : nothing}`;
}

/**
 * With no dates, it shows today's.
 * @param {string} zones
 * @param {string} zone
 * @param {{vehicle?: string, from?: string, to?: string, timezone: string}} chosen
 */
export function visits(zones, zone, { vehicle, from, to, timezone }) {
  const today = from || to ? undefined : dayOf(present());
  const query = { zones, zone, vehicle, from: from ?? today, to: to ?? today, timezone };
  /** @type {import("./answers.js").Answer<Visit[]>} */
  const found = need("visits", query, SECONDS, (signal) => ask("fleet/visits", { signal, query, seconds: SECONDS }));
  return html`
    <div class="card" id="visits">
      <button class="close" @click=${() => choose({ zone: "" })}>Close</button>
      <h2 id="selected" tabindex="-1">Visits to ${named(zone)}</h2>
      ${shown(found, (all) => listing(all, today ? "today; choose dates for other days" : "on those dates"))}
    </div>`;
}
