// The free vehicles that can be at a place soonest.

import { isOld, need } from "./answers.js";
import { ask } from "./api.js";
import { steady } from "./focus.js";
import { html } from "./lit-html.js";
import { COLOURS, hint, shown, table } from "./parts.js";
import { line, ring } from "./shapes.js";
import { vehicleLink } from "./vehicle.js";
import { age, distance, duration } from "./words.js";

/**
 * With no roads, they are ranked as the crow flies.
 * @param {import("./main.js").Stage} stage
 * @param {Spot} place
 * @param {Map<string, Vehicle> | undefined} board
 * @returns {import("./map.js").Scene}
 */
export function nearest(stage, place, board) {
  const query = { ...place, by: stage.roads.value === null ? "distance" : "time" };
  /** @type {import("./answers.js").Answer<{vehicles: NearVehicle[]}>} */
  const found = need("nearest", query, 2, (signal) => ask("vehicles/nearest", { signal, query }));
  // Those that were free a while ago are not offered as free.
  const vehicles = isOld(found) ? [] : (found.value?.vehicles ?? []);

  /** @param {Vehicle} one */
  function row(one) {
    const near = vehicles.find(({ vehicle }) => vehicle === one.vehicle);
    const figures = near ? [duration(near.seconds ?? null), distance(near.distance), age(near.time)] : ["no longer", "", ""];
    return [vehicleLink(stage, one.vehicle, one), ...figures];
  }

  function list() {
    if (isOld(found)) return hint("It is not known which are free now.");
    const listed = steady("nearest", /** @type {Vehicle[]} */ (vehicles), (name) => board?.get(name));
    return listed.length ? table(["Vehicle", "There in", "Away", "Fix's age"], listed.map(row)) : hint("No free vehicle can get there.");
  }

  const dashes = (/** @type {Vehicle} */ one) => line([[place.lon, place.lat], [one.lon, one.lat]], COLOURS.green, 2, { dashArray: "4 5" });
  return {
    panel: html`<h2 id="selected" tabindex="-1">Nearest free vehicles</h2><div id="nearest">${shown(found, list)}</div>`,
    drawings: { nearest: { of: [found.value, isOld(found)], make: () => [ring(place, COLOURS.ink, 6), ...vehicles.map(dashes)] } },
  };
}
