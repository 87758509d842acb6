// Lettered and numbered pins that can all be seen: none covers another, and one for a place off the map waits at its edge.

import { line } from "./shapes.js";

/** In pixels. */
const SIZE = 20;
const MARGIN = 18;
const TRIES_A_TURN = 8;

/** @typedef {{spot: Spot, colour: string, label: string}} Pin */

/** @type {(at: L.LatLng, colour: string, label: string, isFar: boolean) => L.Layer} */
function marker(at, colour, label, isFar) {
  const badge = Object.assign(document.createElement("span"), { textContent: label, className: isFar ? "badge far" : "badge", style: `--colour: ${colour}` });
  return L.marker(at, { icon: L.divIcon({ html: badge, className: "", iconSize: [SIZE, SIZE] }), interactive: false, keyboard: false });
}

/**
 * A pixel, or where the line from the map's centre to it leaves the map.
 * @param {L.Point} pixel
 * @param {L.Point} size
 */
function inSight(pixel, size) {
  const centre = size.divideBy(2);
  const away = pixel.subtract(centre);
  const share = Math.min(1, (centre.x - MARGIN) / Math.abs(away.x), (centre.y - MARGIN) / Math.abs(away.y));
  return centre.add(away.multiplyBy(share));
}

/**
 * The first free pixel on a spiral from the wanted one.
 * @param {L.Point} wanted
 * @param {L.Point[]} taken
 * @param {L.Point} size
 */
function freeNear(wanted, taken, size) {
  let pixel = wanted;
  for (let step = 0; step < 4 * TRIES_A_TURN && taken.some((other) => other.distanceTo(pixel) < SIZE); step++) {
    const angle = (2 * Math.PI * step) / TRIES_A_TURN;
    const radius = (SIZE + 2) * (1 + Math.floor(step / TRIES_A_TURN));
    pixel = inSight(wanted.add([radius * Math.cos(angle), radius * Math.sin(angle)]), size);
  }
  return pixel;
}

/**
 * Earlier pins keep their places. One that has to move has a line to its own.
 * @param {Pin[]} pins
 * @param {L.Map} map
 * @returns {import("./map.js").Drawing}
 */
export function pinned(pins, map) {
  function make() {
    const size = map.getSize();
    /** @type {L.Point[]} */
    const taken = [];
    return pins.flatMap(({ spot, colour, label }) => {
      const own = map.latLngToContainerPoint([spot.lat, spot.lon]);
      const wanted = inSight(own, size);
      const pixel = freeNear(wanted, taken, size);
      taken.push(pixel);
      const at = map.containerPointToLatLng(pixel);
      return [line([[at.lng, at.lat], [spot.lon, spot.lat]], colour, 1.5), marker(at, colour, label, wanted.distanceTo(own) > SIZE)];
    });
  }
  return { of: [JSON.stringify(pins), map.getBounds().toBBoxString()], make };
}
