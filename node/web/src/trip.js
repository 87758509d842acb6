// A trip from clicks, each joined to the one before by the likeliest legal route.
//
// The address lists the clicks. One is a place, `LAT,LON`; a chosen turn, `edge:ID`; or the destination, `to:LAT,LON`.

import { ask, askIfPossible } from "./api.js";
import { spotFromText } from "./state.js";

/** The node takes no longer history. */
const MOST_EDGES = 4096;
const MOST_REMEMBERED = 500;

/**
 * @typedef {object} Trip
 * @property {string[]} edges
 * @property {string[]} names The streets, in order.
 * @property {Position[]} line
 * @property {Edge | null} turnable The only edge, while no second click has shown which way it is driven.
 * @property {string} remark Why the last click added nothing.
 */

/** @type {Trip} */
const NO_TRIP = { edges: [], names: [], line: [], turnable: null, remark: "" };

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

/** @type {(edge: Edge) => Trip} */
const startingOn = (edge) => ({ ...along(NO_TRIP, edge), turnable: edge.reverse ? edge : null });

/** @type {(edge: Edge) => Edge} */
const reversed = (edge) => ({ ...edge, id: edge.reverse ?? edge.id, reverse: edge.id, geometry: { coordinates: edge.geometry.coordinates.toReversed() } });

/**
 * @param {Trip} trip
 * @param {Spot} spot
 * @param {AbortSignal} signal
 */
async function joined(trip, spot, signal) {
  const starts = trip.turnable ? [trip, startingOn(reversed(trip.turnable))] : [trip];
  const ways = [];
  for (const start of starts) {
    const body = { edges: start.edges, to_lat: spot.lat, to_lon: spot.lon };
    /** @type {Route | undefined} */
    const route = (await askIfPossible("predict/route", { signal, body }))?.routes[0];
    if (route && start.edges.length + route.edges.length < MOST_EDGES) ways.push({ start, route });
  }
  const [best] = ways.toSorted((a, b) => (a.route.seconds ?? 0) - (b.route.seconds ?? 0));
  if (!best) return { ...trip, remark: "No legal route leads to the last click, so the trip is as it was." };
  return extended(best.start, best.route.edges, best.route.names, best.route.geometry?.coordinates ?? []);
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
  /** @type {Edge} */
  const clicked = await ask("edges", { signal, query: spot });
  const last = trip.edges.at(-1);
  if (!last) return startingOn(clicked);
  if (last !== clicked.id && last !== clicked.reverse) return joined(trip, spot, signal);
  return trip.turnable ? startingOn(reversed(trip.turnable)) : { ...trip, remark: "The trip is on that stretch already." };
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
