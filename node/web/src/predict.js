// Click a trip together, and see the next roads, the likely route, the destinations and the arrival.

import { need } from "./answers.js";
import { ask } from "./api.js";
import { html, nothing } from "./lit-html.js";
import { COLOURS, badge, bar, field, hint, key, link, placeTable, shown, table, timeZoneField, zoneSet } from "./parts.js";
import { latLngs, line, numberedPlaces, pin, ring } from "./shapes.js";
import { choose, current, spotFromText, spotToText } from "./state.js";
import { streetSearch } from "./street-search.js";
import { readClicks, tripThrough } from "./trip.js";
import { cut, followed } from "./ways.js";
import { arrival, counted, instant, percent } from "./words.js";

/** @typedef {import("./trip.js").Trip} Trip */
/** @typedef {{next: Next, ways: import("./ways.js").Way[], route: Route | undefined, places: Place[]}} Prediction */

const LETTERS = "ABCDE";
const WHOLE_ROUTE_STEPS = 1000;
/** A way on is drawn for at least so many metres, and so many pixels. */
const WAY_METRES = 80;
const WAY_PIXELS = 70;
/** Chances that rest on fewer trips are rough. */
const FEW_TRIPS = 20;

/** What the map is to bring into sight once it is known, after the user's last click. @type {"trip" | "route" | null} */
let toFollow = null;

/** @param {string} click */
function addClick(click) {
  toFollow = click.startsWith("to:") ? "route" : "trip";
  choose({ trip: [...readClicks(current().choices.trip).all, click].join(";"), placing: "" });
}

const driveTo = (/** @type {Spot} */ spot) => addClick(spotToText(spot));
const aimAt = (/** @type {Spot} */ spot) => addClick(`to:${spotToText(spot)}`);

/**
 * @param {Trip} trip
 * @param {{at?: string, to_lat?: number, to_lon?: number, zones?: string}} given
 * @param {AbortSignal} signal
 * @returns {Promise<Prediction>}
 */
async function predicted(trip, given, signal) {
  const body = { ...given, edges: trip.edges, from_start: true };
  const isBound = given.to_lat !== undefined;
  /** @type {[Next, {routes: Route[]}, {destinations: Place[]} | false]} */
  const [next, { routes }, ends] = await Promise.all([
    ask("predict", { signal, body: { ...body, top: LETTERS.length } }),
    ask("predict/route", { signal, body: isBound ? body : { ...body, steps: WHOLE_ROUTE_STEPS } }),
    !isBound && ask("predict/destination", { signal, body: { ...body, top: 3 } }),
  ]);
  const ways = await Promise.all(next.next.map((way) => followed(way, trip, body, signal)));
  return { next, ways, route: routes[0], places: ends ? ends.destinations.filter((place) => place.radius) : [] };
}

/** @param {Next} next */
function evidence({ evidence, end }) {
  if (evidence === 0) return "No learned trip has driven this stretch. The order is only a guess from the shape of the junction.";
  const trips = counted(evidence, "learned trip");
  const basis = evidence < FEW_TRIPS ? `Only ${trips} drove this stretch, so the chances are rough.` : `From ${trips} that drove this stretch.`;
  return `${basis} The chance that the trip ends here is ${percent(end)}.`;
}

/** @param {Prediction} prediction */
function nextRoads({ next, ways }) {
  if (next.model_empty) return hint("The model is empty. Run: wayahead ingest PATH");
  const follow = (/** @type {string} */ edge) => () => {
    addClick(`edge:${edge}`);
    document.getElementById("next-road")?.focus();
  };
  const rows = ways.map((way, at) => [
    badge(COLOURS.orange, LETTERS[at]),
    link(way.words, follow(way.edge)),
    next.evidence > 0 ? bar(way.probability) : "not known",
  ]);
  return html`${rows.length ? table(["", "Way on", "Chance"], rows) : hint("No road leads on from here.")}${hint(evidence(next))}`;
}

/**
 * @param {Prediction} prediction
 * @param {boolean} isBound
 * @param {number | undefined} start
 */
function restOfTrip({ next, route, places }, isBound, start) {
  if (!isBound && next.evidence === 0) return hint("Nothing is known of where trips go from here. Set a destination to get a route.");
  const streets = route?.names.join(" → ") || "unnamed roads";
  const ends = isBound ? "It arrives" : "It would end";
  return html`
    <h2>${key(COLOURS.blue, isBound ? "Route to the destination" : "Likely route")}</h2>
    <p id="route">${route?.edges.length ? streets : "The trip goes no further."}</p>
    ${route?.edges.length && route.complete && route.seconds !== null ? html`<p id="arrival">${ends} ${arrival(route, start)}.</p>` : nothing}
    ${places.length ? html`<h2>${key(COLOURS.pink, "Likely destinations")}</h2>${placeTable(places)}` : nothing}`;
}

/**
 * @param {Prediction} prediction
 * @param {boolean} isBound
 * @param {L.Map} map
 */
function predictionShapes({ next, ways, route, places }, isBound, map) {
  const metresAPixel = map.distance(map.containerPointToLatLng([0, 0]), map.containerPointToLatLng([1, 0]));
  const shapes = numberedPlaces(places);
  if (route?.geometry && (isBound || next.evidence > 0)) shapes.push(line(route.geometry.coordinates, COLOURS.blue, 4, { opacity: 0.85 }));
  for (const [at, way] of [...ways.entries()].toReversed()) {
    const drawn = cut(way.line, Math.max(WAY_METRES, WAY_PIXELS * metresAPixel));
    const [lon, lat] = drawn[drawn.length - 1];
    shapes.push(line(drawn, COLOURS.orange, 3 + (next.evidence > 0 ? 6 * way.probability : 0)), pin({ lat, lon }, COLOURS.orange, LETTERS[at]));
  }
  return shapes;
}

/** @type {(trip: Trip | undefined, stops: string[], destination: Spot | null) => L.Layer[]} */
function tripShapes(trip, stops, destination) {
  const clicks = stops.flatMap((stop) => spotFromText(stop) ?? []).map((spot) => ring(spot, COLOURS.ink, 4, { weight: 2, fill: true, fillColor: "white", fillOpacity: 1 }));
  return [line(trip?.line ?? [], COLOURS.ink, 6), ...clicks, ...(destination ? [pin(destination, COLOURS.blue, "⚑")] : [])];
}

/** @param {import("./main.js").Stage} stage */
function controls({ choices }) {
  const { all, stops, destination } = readClicks(choices.trip);
  const undo = () => {
    toFollow = "trip";
    choose({ trip: all.slice(0, -1).join(";") });
  };
  return html`
    <div class="controls">
      <button aria-disabled=${!all.length} @click=${undo}>Back</button>
      <button aria-disabled=${!all.length} @click=${() => choose({ trip: "", placing: "" })}>Clear</button>
      <button aria-pressed=${Boolean(choices.placing)} @click=${() => choose({ placing: choices.placing ? "" : "yes" })}>Set destination</button>
      ${destination ? html`<button @click=${() => choose({ trip: stops.join(";") })}>Remove destination</button>` : nothing}
    </div>
    <div class="controls">${field("Time (any hour, if empty)", "at", { type: "datetime-local" })}${timeZoneField()}</div>`;
}

/**
 * @param {import("./main.js").Stage} stage
 * @returns {import("./map.js").Scene}
 */
export function predict(stage) {
  const { choices, atlas, roads } = stage;
  const version = roads.value?.version;
  if (!version) return { panel: shown(roads, () => hint("No roads are loaded. Run: wayahead roads load FILE")) };
  const { stops, destination } = readClicks(choices.trip);
  const isBound = destination !== null;
  const start = instant(choices.at);
  const zones = zoneSet();
  const given = { at: start === undefined ? undefined : new Date(start).toISOString(), to_lat: destination?.lat, to_lon: destination?.lon, zones: zones.set?.name };
  const joined = need("trip", [version, stops], Infinity, (signal) => tripThrough(stops, version, signal));
  const trip = joined.value;
  const prediction = trip?.edges.length ? need("prediction", [trip.edges, given], 30, (signal) => predicted(trip, given, signal)) : null;
  const found = prediction?.value;

  if (toFollow === "trip" && trip?.line.length) {
    toFollow = null;
    atlas.keepInSight(trip.line[trip.line.length - 1]);
  } else if (toFollow === "route" && trip && found?.route?.geometry) {
    toFollow = null;
    atlas.showAll(latLngs([...trip.line, ...found.route.geometry.coordinates]));
  }

  const soFar = (/** @type {Trip} */ { edges, names, remark, turnable }) => html`
    ${edges.length ? html`<h2>${key(COLOURS.ink, "The trip so far")}</h2><p id="trip">${names.join(" → ") || "An unnamed road"}</p>` : nothing}
    ${turnable ? hint("Click it again to turn round.") : nothing} ${remark ? html`<p class="warning">${remark}</p>` : nothing}`;
  const answers = prediction && html`
    <h2 id="next-road" tabindex="-1">${key(COLOURS.orange, "Next road")}</h2>
    ${shown(prediction, (value) => html`${nextRoads(value)}${restOfTrip(value, isBound, start)}`)}`;
  const panel = html`
    ${hint(choices.placing ? "Click where the trip is going." : "Click a street to start a trip, then further along it or anywhere else.")}
    ${streetSearch(stage, { "Drive here": driveTo, "Go there": aimAt })} ${controls(stage)} ${zones.chooser}
    ${stops.length ? shown(joined, soFar) : nothing} ${answers ?? nothing}`;
  return {
    panel,
    onClick: choices.placing ? aimAt : driveTo,
    drawings: {
      prediction: { of: [found, atlas.map.getZoom()], make: () => (found ? predictionShapes(found, isBound, atlas.map) : []) },
      trip: { of: [trip, choices.trip, found], make: () => tripShapes(trip, stops, destination) },
    },
  };
}
