// Click a trip together, and see the next roads, the likely route, the destinations and the arrival.

import { need } from "./answers.js";
import { ask } from "./api.js";
import { html, nothing } from "./lit-html.js";
import { COLOURS, badge, bar, field, hint, key, link, named, placeTable, shown, streetsInOrder, table, timeZoneField, zoneSet } from "./parts.js";
import { pinned } from "./pins.js";
import { latLngs, line, placeCircles, placePins, ring } from "./shapes.js";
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

/** What Clear or "Remove destination" last made of the trip, so that Back can undo it. */
let lastRemoval = { before: "", after: "" };

/** @param {string} click */
function addClick(click) {
  toFollow = click.startsWith("to:") ? "route" : "trip";
  lastRemoval = { before: "", after: "" };
  choose({ trip: [...readClicks(current().choices.trip).all, click].join(";"), placing: "" });
}

/** @param {string[]} clicks Those that stay. */
function keepOnly(clicks) {
  const before = current().choices.trip ?? "";
  if (before) lastRemoval = { before, after: clicks.join(";") };
  choose({ trip: clicks.join(";"), placing: "" });
}

const canRestore = () => lastRemoval.before !== "" && lastRemoval.after === (current().choices.trip ?? "");

function undo() {
  toFollow = "trip";
  choose({ trip: canRestore() ? lastRemoval.before : readClicks(current().choices.trip).all.slice(0, -1).join(";") });
  lastRemoval = { before: "", after: "" };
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
  if (next.model_empty) return hint("The cluster has learned no trips yet.");
  const follow = (/** @type {string} */ edge) => () => {
    addClick(`edge:${edge}`);
    document.getElementById("next-road")?.focus();
  };
  const rows = ways.map((way, at) => [
    badge(COLOURS.orange, LETTERS[at]),
    link(html`${way.turn}: ${named(way.street)}`, follow(way.edge)),
    next.evidence > 0 ? bar(way.probability) : "not known",
  ]);
  return html`${rows.length ? table(["", "Way on", "Chance"], rows) : hint("No road leads on from here.")}${hint(evidence(next))}`;
}

/**
 * @param {Prediction} prediction
 * @param {boolean} isBound
 * @param {number | undefined} start
 * @param {(place: Place) => void} show
 */
function restOfTrip({ next, route, places }, isBound, start, show) {
  if (!isBound && next.evidence === 0) return hint("Nothing is known of where trips go from here. Set a destination to get a route.");
  const streets = route?.names.length ? streetsInOrder(route.names) : "unnamed roads";
  const ends = isBound ? "It arrives" : "It would end";
  return html`
    <h2>${key(COLOURS.blue, isBound ? "Route to the destination" : "Likely route")}</h2>
    <p id="route">${route?.edges.length ? streets : "The trip goes no further."}</p>
    ${route?.edges.length && route.complete && route.seconds !== null ? html`<p id="arrival">${ends} ${arrival(route, start)}.</p>` : nothing}
    ${places.length ? html`<h2>${key(COLOURS.pink, "Likely destinations")}</h2>${placeTable(places, show)}` : nothing}`;
}

/** @type {(way: import("./ways.js").Way, map: L.Map) => Position[]} */
function drawnPart(way, map) {
  const metresAPixel = map.distance(map.containerPointToLatLng([0, 0]), map.containerPointToLatLng([1, 0]));
  return cut(way.line, Math.max(WAY_METRES, WAY_PIXELS * metresAPixel));
}

/**
 * @param {Prediction} prediction
 * @param {boolean} isBound
 * @param {L.Map} map
 */
function predictionShapes({ next, ways, route, places }, isBound, map) {
  const shapes = placeCircles(places);
  if (route?.geometry && (isBound || next.evidence > 0)) shapes.push(line(route.geometry.coordinates, COLOURS.blue, 4, { opacity: 0.85 }));
  for (const way of ways.toReversed()) {
    shapes.push(line(drawnPart(way, map), COLOURS.orange, 3 + (next.evidence > 0 ? 6 * way.probability : 0)));
  }
  return shapes;
}

/** @type {(prediction: Prediction | undefined, destination: Spot | null, map: L.Map) => import("./pins.js").Pin[]} */
function pins(prediction, destination, map) {
  const ofWay = (/** @type {import("./ways.js").Way} */ way, /** @type {number} */ at) => {
    const [lon, lat] = drawnPart(way, map).at(-1) ?? [];
    return { spot: { lat, lon }, colour: COLOURS.orange, label: LETTERS[at] };
  };
  const flag = destination ? [{ spot: destination, colour: COLOURS.blue, label: "⚑" }] : [];
  return [...flag, ...(prediction?.ways.map(ofWay) ?? []), ...placePins(prediction?.places ?? [])];
}

/** @type {(trip: Trip | undefined, stops: string[]) => L.Layer[]} */
function tripShapes(trip, stops) {
  const clicks = stops.flatMap((stop) => spotFromText(stop) ?? []).map((spot) => ring(spot, COLOURS.ink, 4, { weight: 2, fill: true, fillColor: "white", fillOpacity: 1 }));
  return [line(trip?.line ?? [], COLOURS.ink, 6), ...clicks];
}

/** @param {import("./main.js").Stage} stage */
function buttons({ choices }) {
  const { all, stops, destination } = readClicks(choices.trip);
  return html`
    <div class="controls">
      <button aria-disabled=${!all.length && !canRestore()} @click=${undo}>Back</button>
      <button aria-disabled=${!all.length} @click=${() => keepOnly([])}>Clear</button>
      <button aria-pressed=${Boolean(choices.placing)} @click=${() => choose({ placing: choices.placing ? "" : "yes" })}>Set destination</button>
      ${destination ? html`<button @click=${() => keepOnly(stops)}>Remove destination</button>` : nothing}
    </div>`;
}

/**
 * @param {import("./main.js").Stage} stage
 * @returns {import("./map.js").Scene}
 */
export function predict(stage) {
  const { choices, atlas, roads } = stage;
  const version = roads.value?.version;
  if (!version) return { panel: shown(roads, () => hint("No roads are loaded. Whoever runs the cluster can load a map.")) };
  const { all, stops, destination } = readClicks(choices.trip);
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

  const streets = (/** @type {Trip} */ { edges, names }) =>
    edges.length ? html`<h2>${key(COLOURS.ink, "The trip so far")}</h2><p id="trip">${names.length ? streetsInOrder(names) : "An unnamed road"}</p>` : nothing;
  const show = (/** @type {Place} */ place) => atlas.showAll(latLngs([...(trip?.line ?? []), [place.lon, place.lat]]));
  const answers = prediction && html`
    <h2 id="next-road" tabindex="-1">${key(COLOURS.orange, "Next road")}</h2>
    ${shown(prediction, (value) => html`${nextRoads(value)}${restOfTrip(value, isBound, start, show)}`)}`;
  // While the next answer is on its way, what lies below it stays where it is.
  const isWaiting = stops.length > 0 && !found && !prediction?.problem;
  const height = isWaiting ? (document.getElementById("answers")?.offsetHeight ?? 0) : 0;
  const invitation = stops.length ? "" : "Click a street to start a trip, then further along it or anywhere else.";
  const advice = choices.placing ? "Click where the trip is going." : trip?.turnable ? "Click further along, or the same place to turn round." : invitation;
  const remarkOnLastClick = all.at(-1) === stops.at(-1) && trip?.remark;
  const panel = html`
    ${buttons(stage)} ${advice ? hint(advice) : nothing} ${remarkOnLastClick ? html`<p class="warning">${remarkOnLastClick}</p>` : nothing}
    <div id="answers" style="min-height: ${height}px">${answers ?? nothing} ${stops.length ? shown(joined, streets) : nothing}</div>
    ${streetSearch(stage, { "Drive here": driveTo, "Go there": aimAt })}
    <div class="controls">${field("Time (any hour, if empty)", "at", { type: "datetime-local" })}${timeZoneField()}${zones.chooser}</div>`;
  return {
    panel,
    onClick: choices.placing ? aimAt : driveTo,
    drawings: {
      prediction: { of: [found, atlas.map.getZoom()], make: () => (found ? predictionShapes(found, isBound, atlas.map) : []) },
      trip: { of: [trip, choices.trip, found], make: () => tripShapes(trip, stops) },
      pins: pinned(pins(found, destination, atlas.map), atlas.map),
    },
  };
}
