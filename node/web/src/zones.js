// Which zones cover a place. The page counts its own vehicles with this, so that its figures agree with each other.

/** @typedef {{id: string, box: L.LatLngBounds, rings: Position[][]}} Outline */

/** @type {WeakMap<GeoJSON.FeatureCollection, Outline[]>} */
const outlines = new WeakMap();

/** @type {(zone: GeoJSON.Feature) => Outline[]} */
function outlinesOf({ id, geometry }) {
  const polygons = geometry?.type === "Polygon" ? [geometry.coordinates] : geometry?.type === "MultiPolygon" ? geometry.coordinates : [];
  return polygons.map((rings) => ({ id: String(id), box: L.latLngBounds(rings.flat().map(([lon, lat]) => [lat, lon])), rings }));
}

/**
 * Whether a line from the place to the east crosses the rings an odd number of times.
 * @param {Position[][]} rings
 * @param {Spot} spot
 */
function covers(rings, { lat, lon }) {
  let isInside = false;
  for (const ring of rings) {
    let [lastLon, lastLat] = ring[ring.length - 1];
    for (const [nextLon, nextLat] of ring) {
      const spansIt = lastLat > lat !== nextLat > lat;
      if (spansIt && lon < lastLon + ((nextLon - lastLon) * (lat - lastLat)) / (nextLat - lastLat)) isInside = !isInside;
      [lastLon, lastLat] = [nextLon, nextLat];
    }
  }
  return isInside;
}

/**
 * How many of some places each zone covers. The empty id has those that none does.
 * @param {GeoJSON.FeatureCollection} zones
 * @param {Spot[]} spots
 */
export function countByZone(zones, spots) {
  const all = outlines.get(zones) ?? zones.features.flatMap(outlinesOf);
  outlines.set(zones, all);
  /** @type {Map<string, number>} */
  const counts = new Map();
  for (const spot of spots) {
    const at = L.latLng(spot.lat, spot.lon);
    const ids = new Set(all.filter(({ box, rings }) => box.contains(at) && covers(rings, spot)).map(({ id }) => id));
    for (const id of ids.size ? ids : [""]) counts.set(id, (counts.get(id) ?? 0) + 1);
  }
  return counts;
}
