// The map, which draws the cluster's own roads.

import { Problem, get } from "./api.js";

/**
 * What a view gets. Its layer and its click handler go when the signal fires.
 * @typedef {object} Stage
 * @property {L.Map} map
 * @property {L.LayerGroup} layer
 * @property {HTMLElement} panel
 * @property {boolean} hasRoads
 * @property {AbortSignal} signal
 * @property {(handler: (event: L.LeafletMouseEvent) => unknown) => void} onClick
 */

/** @type {Record<string, number>} */
const WIDTHS = { motorway: 4, trunk: 3.5, primary: 3, secondary: 2.5, tertiary: 2 };

/** @type {(geometry: any, color: string, weight: number, more?: L.PathOptions) => L.GeoJSON} */
export const line = (geometry, color, weight, more = {}) => L.geoJSON(geometry, { style: { color, weight, ...more }, interactive: false });

export function createMap() {
  const map = L.map("map", { preferCanvas: true, zoomSnap: 0.25 }).setView([20, 0], 2);
  map.attributionControl.setPrefix("Leaflet");
  map.createPane("roads").style.zIndex = "300";
  const roads = L.layerGroup().addTo(map);
  let hasRoads = false;
  let drawing = new AbortController();

  async function draw() {
    drawing.abort();
    drawing = new AbortController();
    const lines = await get("roads/lines", { bbox: map.getBounds().pad(0.3).toBBoxString() }, drawing.signal);
    roads.clearLayers();
    for (const feature of lines.features) {
      const width = WIDTHS[feature.properties.class];
      line(feature, width ? "#aeb9c4" : "#cdd5dd", width ?? 1.3, { pane: "roads" }).addTo(roads);
    }
  }

  /** Shows the roads once there are any, and says whether there are. */
  async function findRoads() {
    if (hasRoads) return true;
    try {
      const [west, south, east, north] = (await get("roads")).bbox;
      const { tile_url } = await get("page");
      if (tile_url) L.tileLayer(tile_url).addTo(map);
      map.attributionControl.addAttribution("Real roads © OpenStreetMap contributors");
      hasRoads = true;
      map.on("moveend", draw).fitBounds(L.latLngBounds([south, west], [north, east]), { animate: false });
    } catch (error) {
      if (!(error instanceof Problem && error.code === "no_roads")) throw error;
    }
    return hasRoads;
  }

  return { map, findRoads };
}
