// One vehicle: where it is going, and where it was on a day.

import { need } from "./answers.js";
import { ask } from "./api.js";
import { reveal } from "./focus.js";
import { html, nothing } from "./lit-html.js";
import { COLOURS, field, hint, key, link, named, placeTable, shown, streetsInOrder } from "./parts.js";
import { pinned } from "./pins.js";
import { latLngs, line, placeCircles, placePins, ring } from "./shapes.js";
import { choose } from "./state.js";
import { track } from "./track.js";
import { arrival, clock, dateAndClock, dayOf, duration, percent, timeZone } from "./words.js";

const VEHICLE_ZOOM = 14;

/** @type {(vehicle: Vehicle) => "silent" | "occupied" | "free"} */
export const stateOf = ({ stale, occupied }) => (stale ? "silent" : occupied ? "occupied" : "free");

/**
 * Opens the card of a vehicle or of a place, or with neither closes it.
 * @param {{vehicle?: string, near?: string}} wanted
 */
export function select({ vehicle = "", near = "" }) {
  choose({ vehicle, near, day: "", leg: "" });
  if (vehicle || near) reveal("selected");
}

/** @type {(stage: import("./main.js").Stage, id: string, spot: Spot | undefined) => unknown} */
export const vehicleLink = ({ atlas }, id, spot) =>
  link(named(id), () => {
    select({ vehicle: id });
    if (spot) atlas.showClosely(spot, VEHICLE_ZOOM);
  });

/** @type {(destination: Destination, arrivesAt: string | undefined) => unknown} */
function punctuality({ due, late }, arrivesAt) {
  if (!due) return nothing;
  const spare = arrivesAt ? (Date.parse(due) - Date.parse(arrivesAt)) / 1000 : null;
  if (spare !== null && spare >= 0) return html`<p>It is due at ${clock(due)}, and has ${duration(spare)} to spare.</p>`;
  if (spare === null && !late) return html`<p>It is due at ${clock(due)}.</p>`;
  return html`<p class="warning"><b>Late${spare === null ? "" : ` by ${duration(-spare)}`}.</b> It is due at ${clock(due)}.</p>`;
}

/** @type {(one: Outlook, destination: Destination) => unknown} */
function bound({ route, time, stale }, destination) {
  const title = html`<h3>${key(COLOURS.blue, "Its destination")}</h3>`;
  if (destination.arrived) return html`${title}<p>It has arrived.</p>`;
  const unknown = stale ? "It is silent, so its arrival is not known." : "No route is known from where it is.";
  const when = route?.arrives_at && time ? html`<p>It should arrive ${arrival(route, Date.parse(time))}.</p>` : hint(unknown);
  return html`
    ${title} ${punctuality(destination, route?.arrives_at)} ${when}
    ${destination.detour ? html`<p class="warning">It has gone far out of the usual way.</p>` : nothing}
    ${route?.names.length ? html`<p>${streetsInOrder(route.names)}</p>` : nothing}`;
}

/** @type {(one: Outlook, show: (place: Place) => void) => unknown} */
function going({ route, destinations, best_guess, stale, time }, show) {
  const end = [best_guess, ...destinations].find((place) => place?.seconds);
  if (!end && !route?.edges.length) return hint(stale ? "It is silent, so nothing is predicted." : "It is on no trip, or on a road where none was learned.");
  const way = route?.edges.length && html`
    <h3>${key(COLOURS.blue, "Likeliest way on")}</h3>
    <p>${route.names.length ? streetsInOrder(route.names) : "Unnamed roads"}</p>
    ${hint(`It may stop sooner or go further. If it gets that far, the chance that it takes just these turns is ${percent(route.probability)}.`)}`;
  return html`
    ${end ? html`<p>The trip should end ${arrival(end, time ? Date.parse(time) : undefined)}.</p>` : nothing}
    ${destinations.length ? html`<h3>${key(COLOURS.pink, "Where it may end")}</h3>${placeTable(destinations, show)}` : nothing}
    ${way || nothing}`;
}

/** @type {(stage: import("./main.js").Stage, one: Outlook) => unknown} */
function now({ atlas }, one) {
  const { name, time, destination } = one;
  const lastDay = time && link("Show its track of that day", () => choose({ day: dayOf(time), leg: "", tz: timeZone() }));
  const show = (/** @type {Place} */ place) => atlas.showAll(latLngs([[one.lon, one.lat], [place.lon, place.lat]]));
  return html`
    <p class="hint">${stateOf(one)}${name && html`, on ${named(name)}`}${time && `, as of ${dateAndClock(time)}`}. ${lastDay}</p>
    ${destination ? bound(one, destination) : going(one, show)}`;
}

/**
 * @param {import("./main.js").Stage} stage
 * @param {string} id
 * @returns {import("./map.js").Scene}
 */
export function oneVehicle(stage, id) {
  /** @type {import("./answers.js").Answer<Outlook>} */
  const outlook = need("vehicle", id, 2, (signal) => ask("vehicle", { signal, query: { id } }));
  const one = outlook.value;
  const past = stage.choices.day ? track(stage, id) : null;
  const places = one && !past ? one.destinations.filter((place) => place.radius) : [];
  const flag = one?.destination ? [{ spot: { lat: one.destination.lat, lon: one.destination.lon }, colour: COLOURS.blue, label: "⚑" }] : [];
  const shapes = (/** @type {Outlook} */ one) => [...placeCircles(places), line(one.route?.geometry?.coordinates ?? [], COLOURS.blue, 5, { opacity: 0.8 }), ring(one, COLOURS.blue, 11)];
  return {
    panel: html`
      <h2 id="selected" tabindex="-1">${named(id)}</h2>
      ${shown(outlook, (one) => now(stage, one))}
      <div class="controls">${field("Its track on", "day", { type: "date" })}</div>
      ${past?.panel}`,
    dots: past?.dots,
    drawings: {
      ...past?.drawings,
      outlook: { of: [one], make: () => (one ? shapes(one) : []) },
      pins: pinned([...flag, ...placePins(places)], stage.atlas.map),
    },
  };
}
