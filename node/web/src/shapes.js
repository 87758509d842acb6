// What views put on the map.

import { html } from "./lit-html.js";
import { COLOURS } from "./parts.js";
import { whole } from "./words.js";

const PALEST = 0.03;
const DARKEST = 0.6;

/** @type {(positions: Position[]) => L.LatLng[]} */
export const latLngs = (positions) => positions.map(([lon, lat]) => L.latLng(lat, lon));

/** @type {(positions: Position[], color: string, weight: number, more?: L.PathOptions) => L.Layer} */
export const line = (positions, color, weight, more = {}) => L.polyline(latLngs(positions), { color, weight, interactive: false, ...more });

/** @type {(spot: Spot, color: string, radius: number, more?: L.PathOptions) => L.Layer} */
export const ring = ({ lat, lon }, color, radius, more = {}) => L.circleMarker([lat, lon], { radius, color, fill: false, interactive: false, ...more });

/** @type {(text: string) => HTMLElement} */
const span = (text) => Object.assign(document.createElement("span"), { textContent: text });

/** @type {(places: Place[]) => L.Layer[]} */
export const placeCircles = (places) =>
  places.map(({ lat, lon, radius, probability }) => L.circle([lat, lon], { radius, color: COLOURS.pink, weight: 1.5, fillOpacity: 0.06 + 0.3 * probability, interactive: false }));

/** @type {(places: Place[]) => import("./pins.js").Pin[]} */
export const placePins = (places) => places.map(({ lat, lon }, at) => ({ spot: { lat, lon }, colour: COLOURS.pink, label: String(at + 1) }));

/**
 * Zones, the darker the higher their figure.
 * @param {GeoJSON.FeatureCollection} zones
 * @param {Map<string, number>} figures
 * @param {string} colour
 * @param {(figure: number) => string} say
 */
export function shadedZones(zones, figures, colour, say) {
  const most = Math.max(Number.MIN_VALUE, ...figures.values());
  const figureOf = (/** @type {GeoJSON.Feature | undefined} */ zone) => figures.get(String(zone?.id)) ?? 0;
  return L.geoJSON(zones, {
    style: (zone) => ({ color: "white", weight: 1.5, fillColor: colour, fillOpacity: PALEST + (DARKEST * figureOf(zone)) / most }),
    onEachFeature: (zone, shape) => shape.bindTooltip(span(`${zone.id}: ${say(figureOf(zone))}`), { sticky: true }),
  });
}

/** @type {(figures: Map<string, number>, colour: string, say?: (figure: number) => string) => unknown} */
export const shadeLegend = (figures, colour, say = whole) =>
  html`<p class="legend">On the map: ${say(0)}<i style="--colour: ${colour}; opacity: ${PALEST + DARKEST}"></i>${say(Math.max(0, ...figures.values()))}</p>`;
