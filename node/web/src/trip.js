// The likeliest legal trip through some clicks. Each stands for any road near it, in either direction.
//
// The address lists the clicks. One is a place, `LAT,LON`; a chosen turn, `edge:ID`; or the destination, `to:LAT,LON`.

import { ask, askIfPossible } from "./api.js";
import { spotFromText } from "./state.js";

/** The node takes no longer history. */
const MOST_EDGES = 4096;
const MOST_REMEMBERED = 500;
/** After so many clicks, the trip so far stays as it is. */
const MOST_OPEN_CLICKS = 12;
/** A second click within so many metres of the first turns the trip round. */
const SAME_METRES = 15;

/**
 * @typedef {object} Trip
 * @property {string[]} edges
 * @property {string[]} names The streets, in order.
 * @property {Position[]} line
 * @property {Edge | null} turnable The only edge, while no second click has shown which way it is driven.
 * @property {Spot[]} open The last clicks, whose roads a further click may still change.
 * @property {Trip | null} settled The trip before those.
 * @property {string} remark Why the last click added nothing.
 */

/** @type {Trip} */
const NO_TRIP = { edges: [], names: [], line: [], turnable: null, open: [], settled: null, remark: "" };

/** So that one more click asks for one more leg. @type {Map<string, Trip>} */
const remembered = new Map();

/** @param {string | undefined} text */
export function readClicks(text) {
  const all = text ? text.split(";") : [];
  const stops = all.filter((click) => !click.startsWith("to:"));
  return { all, stops, destination: spotFromText(all.findLast((click) => click.startsWith("to:"))?.slice("to:".length)) };
}

/** @type {(trip: Trip, edges: string[], names: (string | null)[], line: Position[]) => Trip} */
function extended(trip, edges, names, line) {
  const all = [...trip.names, ...names.flatMap((name) => name ?? [])];
  return { ...NO_TRIP, edges: [...trip.edges, ...edges], names: all.filter((name, at) => name !== all[at - 1]), line: [...trip.line, ...line] };
}

/** @type {(trip: Trip, edge: Edge) => Trip} */
const along = (trip, edge) => extended(trip, [edge.id], [edge.name], edge.geometry.coordinates);

/** @type {(edge: Edge, spot: Spot) => Trip} */
const startingOn = (edge, spot) => ({ ...along(NO_TRIP, edge), turnable: edge.reverse ? edge : null, open: [spot], settled: NO_TRIP });

/** @type {(edge: Edge) => Edge} */
const reversed = (edge) => ({ ...edge, id: edge.reverse ?? edge.id, reverse: edge.id, geometry: { coordinates: edge.geometry.coordinates.toReversed() } });

/**
 * @param {Trip} trip
 * @param {Spot} spot
 * @param {AbortSignal} signal
 */
async function joined(trip, spot, signal) {
  const isOpen = trip.settled !== null && trip.open.length < MOST_OPEN_CLICKS;
  const settled = (isOpen && trip.settled) || trip;
  const open = isOpen ? [...trip.open, spot] : [spot];
  /** @type {Route | null} */
  const rest = await askIfPossible("predict/through", { signal, body: { after: settled.edges.at(-1), points: open } });
  if (!rest || settled.edges.length + rest.edges.length >= MOST_EDGES) {
    return { ...trip, remark: "No legal route leads to the last click, so the trip is as it was." };
  }
  const longer = extended(settled, rest.edges, rest.names, rest.geometry?.coordinates ?? []);
  const isSame = longer.edges.join() === trip.edges.join();
  return { ...longer, open, settled, remark: isSame && !trip.turnable ? "The trip is on that stretch already." : "" };
}

/**
 * @param {Trip} trip
 * @param {string} stop
 * @param {AbortSignal} signal
 * @returns {Promise<Trip>}
 */
async function withStop(trip, stop, signal) {
  const spot = spotFromText(stop);
  if (!spot) {
    const edge = await askIfPossible(`edges/${encodeURIComponent(stop.slice("edge:".length))}`, { signal });
    return edge ? along(trip, edge) : { ...trip, remark: "A turn of this trip is not on the loaded roads." };
  }
  if (trip.edges.length === 0) return startingOn(await ask("edges", { signal, query: spot }), spot);
  const [first] = trip.open;
  if (trip.turnable && L.latLng(first.lat, first.lon).distanceTo([spot.lat, spot.lon]) < SAME_METRES) return startingOn(reversed(trip.turnable), first);
  return joined(trip, spot, signal);
}

/**
 * @param {string[]} stops
 * @param {string} roadsVersion
 * @param {AbortSignal} signal
 */
export async function tripThrough(stops, roadsVersion, signal) {
  if (remembered.size > MOST_REMEMBERED) remembered.clear();
  let trip = NO_TRIP;
  let name = roadsVersion;
  for (const stop of stops) {
    name += `;${stop}`;
    trip = remembered.get(name) ?? (await withStop(trip, stop, signal));
    remembered.set(name, trip);
  }
  return trip;
}
