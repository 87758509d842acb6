// The ways on from the end of a trip. Many edges are a few metres long, so each is followed some way further.

import { askIfPossible } from "./api.js";
import { latLngs } from "./shapes.js";

const STEPS_AHEAD = 12;
/** A turn is judged from so many metres before and after the junction. */
const TURN_METRES = 25;
const CORNER_DEGREES = 35;

/** @typedef {NextEdge & {turn: string, street: string, line: Position[]}} Way */

/**
 * The beginning of a line.
 * @param {Position[]} line
 * @param {number} metres
 */
export function cut(line, metres) {
  const points = latLngs(line);
  let left = metres;
  for (let at = 1; at < line.length; at++) {
    const step = points[at - 1].distanceTo(points[at]);
    if (step > left) return [...line.slice(0, at), line[at - 1].map((from, axis) => from + ((line[at][axis] - from) * left) / step)];
    left -= step;
  }
  return line;
}

/**
 * In degrees clockwise from north.
 * @param {Position[]} line
 */
function bearing(line) {
  const [fromLon, fromLat] = line[0];
  const [toLon, toLat] = line[line.length - 1];
  return (Math.atan2((toLon - fromLon) * Math.cos((fromLat * Math.PI) / 180), toLat - fromLat) * 180) / Math.PI;
}

/**
 * The beginning of a line, as far as it keeps to its first street. That is taken to end where it bends sharply.
 * @param {Position[]} line
 */
function untilCorner(line) {
  const start = cut(line, TURN_METRES);
  const heading = bearing(start);
  const bendsAt = (/** @type {number} */ at) => {
    const step = [line[at - 1], line[at]];
    return String(step[0]) !== String(step[1]) && Math.abs(((bearing(step) - heading + 540) % 360) - 180) > CORNER_DEGREES;
  };
  const corner = line.findIndex((_, at) => at >= start.length && bendsAt(at));
  return corner < 0 ? line : line.slice(0, corner);
}

/** @type {(before: Position[], after: Position[]) => string} */
function turn(before, after) {
  const arriving = bearing(cut(before.toReversed(), TURN_METRES)) + 180;
  const degrees = ((bearing(cut(after, TURN_METRES)) - arriving + 900) % 360) - 180;
  const side = degrees < 0 ? "left" : "right";
  if (Math.abs(degrees) < 20) return "Straight on";
  if (Math.abs(degrees) < 50) return `Bear ${side}`;
  return Math.abs(degrees) < 165 ? `Turn ${side}` : "Turn round";
}

/**
 * @param {NextEdge} next
 * @param {import("./trip.js").Trip} trip
 * @param {object} body The rest of the query.
 * @param {AbortSignal} signal
 * @returns {Promise<Way>}
 */
export async function followed(next, trip, body, signal) {
  const onward = { ...body, edges: [...trip.edges, next.edge], steps: STEPS_AHEAD };
  /** @type {Route | undefined} */
  const route = (await askIfPossible("predict/route", { signal, body: onward }))?.routes[0];
  const line = [...(next.geometry?.coordinates ?? trip.line.slice(-1)), ...(route?.geometry?.coordinates ?? [])];
  const street = next.name ?? (route?.names[0] ? `toward ${route.names[0]}` : "an unnamed road");
  return { ...next, line: untilCorner(line), turn: turn(trip.line, line), street };
}
