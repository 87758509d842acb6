// One vehicle: where it is going, and where it was on a day.

import { need } from "./answers.js";
import { ask } from "./api.js";
import { html, nothing } from "./lit-html.js";
import { COLOURS, field, hint, key, link, placeTable, shown, table } from "./parts.js";
import { latLngs, line, numberedPlaces, ring } from "./shapes.js";
import { choose } from "./state.js";
import { arrival, clock, counted, dateAndClock, distance, duration, percent, timeZone, wallTime } from "./words.js";

const TRACK_SECONDS = 30;

/** @type {(vehicle: Vehicle) => "silent" | "occupied" | "free"} */
export const stateOf = ({ stale, occupied }) => (stale ? "silent" : occupied ? "occupied" : "free");

/** The vehicle and the day that the map last went to. */
let trackShown = "";

/** @param {Outlook} one */
function going({ route, destinations, best_guess, stale, time }) {
  if (!route?.edges.length) return hint(stale ? "It is silent, so nothing is predicted." : "It is on no trip, or on a road where none was learned.");
  const start = time ? Date.parse(time) : undefined;
  const ends = best_guess?.seconds ? html`<p>The trip should end ${arrival(best_guess, start)}.</p>` : nothing;
  return html`
    <h3>${key(COLOURS.blue, "Likeliest way on")}</h3>
    <p>${route.names.join(" → ") || "Unnamed roads"}</p>
    ${hint(`The chance that it keeps to exactly this way is ${percent(route.probability)}.`)} ${ends}
    ${destinations.length ? html`<h3>${key(COLOURS.pink, "Where it may end")}</h3>${placeTable(destinations)}` : nothing}`;
}

/** @param {Outlook} one */
function present(one) {
  const { name, time } = one;
  const lastDay = time && link("Show its track of that day", () => choose({ day: wallTime(time).slice(0, 10) }));
  return html`<p class="hint">${stateOf(one)}${name && `, on ${name}`}${time && `, as of ${dateAndClock(time)}`}. ${lastDay}</p>${going(one)}`;
}

/** @param {Track} track */
function day({ fixes, trips }) {
  if (fixes.length + trips.length === 0) return hint("It has no fixes on that day.");
  const row = (/** @type {Track["trips"][0]} */ { start, end, length }) => [
    clock(start),
    end ? duration((Date.parse(end) - Date.parse(start)) / 1000) : "",
    length === null ? "" : distance(length),
  ];
  return html`<p>${counted(trips.length, "trip")}, from ${fixes.length.toLocaleString()} fixes.</p>${table(["Start", "Time", "Length"], trips.map(row))}`;
}

/** @param {Outlook} one */
const outlookShapes = (one) => [
  ...numberedPlaces(one.destinations.filter((place) => place.radius)),
  line(one.route?.geometry?.coordinates ?? [], COLOURS.blue, 5, { opacity: 0.8 }),
  ring(one, COLOURS.blue, 11),
];

/**
 * @param {import("./main.js").Stage} stage
 * @param {string} id
 * @returns {import("./map.js").Scene}
 */
export function oneVehicle({ choices, atlas }, id) {
  /** @type {import("./answers.js").Answer<Outlook>} */
  const outlook = need("vehicle", id, 2, (signal) => ask("vehicle", { signal, query: { id } }));
  const query = { id, from: choices.day, to: choices.day, timezone: timeZone() };
  /** @type {import("./answers.js").Answer<Track> | null} */
  const track = choices.day ? need("track", query, TRACK_SECONDS, (signal) => ask("vehicle/track", { signal, query, seconds: TRACK_SECONDS })) : null;
  const one = outlook.value;
  const past = track?.value;
  if (past?.fixes.length && trackShown !== `${id} ${choices.day}`) {
    trackShown = `${id} ${choices.day}`;
    atlas.showAll(latLngs(past.fixes.map(({ lat, lon }) => [lon, lat])));
  }
  return {
    panel: html`
      <h2 id="selected" tabindex="-1">${id}</h2>
      ${shown(outlook, present)}
      <div class="controls">${field("Its track on", "day", { type: "date" })}</div>
      ${track ? shown(track, day) : nothing}`,
    dots: past ? [{ colour: COLOURS.ink, spots: past.fixes, isSmall: true }] : [],
    drawings: {
      track: { of: [past], make: () => past?.trips.map((trip) => line(trip.geometry?.coordinates ?? [], COLOURS.ink, 2.5, { opacity: 0.55 })) ?? [] },
      outlook: { of: [one], make: () => (one ? outlookShapes(one) : []) },
    },
  };
}
