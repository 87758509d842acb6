// Where one vehicle drove on a day: its fares, and its driving between them.

import { need } from "./answers.js";
import { ask } from "./api.js";
import { html, nothing } from "./lit-html.js";
import { COLOURS, hint, key, link, menu, picked, shown, table } from "./parts.js";
import { latLngs, line } from "./shapes.js";
import { choose } from "./state.js";
import { clock, counted, distance, duration, timeZone } from "./words.js";

const TRACK_SECONDS = 30;
const KINDS = { fare: COLOURS.orange, empty: COLOURS.green, drive: COLOURS.ink };
const LISTINGS = { fare: "Fares", empty: "Empty driving", all: "All" };

/** The vehicle and the day that the map last went to. */
let trackShown = "";

/** @type {(trip: PastTrip) => keyof KINDS} */
const kindOf = ({ occupied }) => (occupied === null ? "drive" : occupied ? "fare" : "empty");

/** @type {(trips: PastTrip[]) => string} */
const lengthOf = (trips) => distance(trips.reduce((sum, { length }) => sum + (length ?? 0), 0));

/** @type {(stage: import("./main.js").Stage, track: Track) => unknown} */
function listing({ choices, atlas }, { fixes, trips }) {
  if (fixes.length + trips.length === 0) return hint("It has no fixes on that day.");
  const ofKind = (/** @type {string} */ kind) => trips.filter((trip) => kind === "all" || kindOf(trip) === kind);
  const hasFares = ofKind("fare").length > 0;

  /** @param {PastTrip} trip */
  function row(trip) {
    const { start, end, length, geometry } = trip;
    const show = () => {
      choose({ leg: start });
      if (geometry) atlas.showAll(latLngs(geometry.coordinates));
    };
    const seconds = end ? (Date.parse(end) - Date.parse(start)) / 1000 : null;
    const began = link(start === choices.leg ? html`<b>${clock(start)}</b>` : clock(start), show);
    return [began, key(KINDS[kindOf(trip)], kindOf(trip)), duration(seconds), length === null ? "" : distance(length)];
  }

  const split = html`
    <p>${key(KINDS.fare, `${lengthOf(ofKind("fare"))} with a fare`)}${key(KINDS.empty, `${lengthOf(ofKind("empty"))} empty`)}</p>
    <div class="controls">${menu("List", "legs", LISTINGS)}</div>`;
  return html`
    <p>${counted(trips.length, "trip")}, from ${counted(fixes.length, "fix", "fixes")}.</p>
    ${hasFares ? split : nothing}
    ${table(["Start", "Kind", "Time", "Length"], ofKind(hasFares ? picked("legs", Object.keys(LISTINGS)) : "all").map(row))}`;
}

/** @type {(trips: PastTrip[], chosen: string | undefined) => L.Layer[]} */
function shapes(trips, chosen) {
  const hasChosen = trips.some(({ start }) => start === chosen);
  return trips.map((trip) => {
    const opacity = trip.start === chosen ? 1 : hasChosen ? 0.2 : 0.6;
    return line(trip.geometry?.coordinates ?? [], KINDS[kindOf(trip)], trip.start === chosen ? 6 : 2.5, { opacity });
  });
}

/**
 * @param {import("./main.js").Stage} stage
 * @param {string} id
 * @returns {import("./map.js").Scene}
 */
export function track(stage, id) {
  const { day, leg } = stage.choices;
  const query = { id, from: day, to: day, timezone: timeZone() };
  /** @type {import("./answers.js").Answer<Track>} */
  const found = need("track", query, TRACK_SECONDS, (signal) => ask("vehicle/track", { signal, query, seconds: TRACK_SECONDS }));
  const past = found.value;
  if (past?.fixes.length && trackShown !== `${id} ${day}`) {
    trackShown = `${id} ${day}`;
    if (!leg) stage.atlas.showAll(latLngs(past.fixes.map(({ lat, lon }) => [lon, lat])));
  }
  return {
    panel: html`<div id="track">${shown(found, (value) => listing(stage, value))}</div>`,
    dots: past && past.trips.length === 0 ? [{ colour: COLOURS.ink, spots: past.fixes, isSmall: true }] : [],
    drawings: { track: { of: [past, leg], make: () => shapes(past?.trips ?? [], leg) } },
  };
}
