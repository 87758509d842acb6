// The map. It draws the cluster's own roads, keeps its place in the address, and shows what a view gives it.

import { need } from "./answers.js";
import { ask } from "./api.js";
import { Overlay } from "./overlay.js";
import { choose, current, redraw, spotFromText, spotToText } from "./state.js";

/** @type {Record<string, number>} */
const WIDTHS = { motorway: 4, trunk: 3.5, primary: 3, secondary: 2.5, tertiary: 2 };
const CLOSEST_ZOOM = 17;

/**
 * Layers, which are made again only when something that they are made of has changed.
 * @typedef {{of: unknown[], make: () => L.Layer[]}} Drawing
 */

/**
 * What a view gives each time that it is drawn.
 * @typedef {object} Scene
 * @property {unknown} panel
 * @property {Record<string, Drawing>} [drawings]
 * @property {import("./overlay.js").Dots[]} [dots]
 * @property {(spot: Spot) => void} [onClick]
 * @property {L.LatLng[] | "later"} [opensOn] Where the address has no place. By default, all the roads.
 */

/** @typedef {{version: string, bbox: number[]}} Roads */

export class Atlas {
  /** @type {Scene} */
  #scene = { panel: null };
  /** @type {Map<string, {of: unknown[], group: L.LayerGroup}>} */
  #drawn = new Map();
  /** The view and the place in the address that the map stands at. */
  #placedFor = { view: "", place: "" };
  #isQuiet = false;
  /** @type {any} */
  #roadLines = null;

  constructor() {
    this.map = L.map("map", { preferCanvas: true, zoomSnap: 0.25, zoomAnimation: false, doubleClickZoom: false, maxZoom: 19 }).setView([20, 0], 2);
    this.map.attributionControl.setPrefix("Leaflet").addAttribution("Real roads © OpenStreetMap contributors");
    this.map.createPane("roads").style.zIndex = "300";
    this.overlay = new Overlay(this.map);
    this.map.on("moveend", () => this.#notePlace());
    this.map.on("click", ({ latlng, originalEvent }) => originalEvent.detail < 2 && this.#click(latlng));
    const container = this.map.getContainer();
    container.addEventListener("keydown", ({ key, target }) => key === "Enter" && target === container && this.#click(this.map.getCenter()));
    // Leaflet focuses the map at a click, and the browser then marks it as if a key had.
    container.addEventListener("pointerdown", () => container.classList.add("pointed"));
    addEventListener("keydown", () => container.classList.remove("pointed"), { capture: true });
    new ResizeObserver(() => this.#quietly(() => this.map.invalidateSize({ animate: false }))).observe(container);
  }

  /**
   * A move that the user did not ask for is none of their choices, and stays out of the address.
   * @param {() => void} move
   */
  #quietly(move) {
    this.#isQuiet = true;
    move();
    this.#isQuiet = false;
    redraw();
  }

  /** @param {L.LatLng} at */
  #click(at) {
    this.#notePlace();
    this.#scene.onClick?.({ lat: at.lat, lon: at.wrap().lng });
  }

  #notePlace() {
    if (this.#isQuiet || this.#placedFor.view !== current().view) return;
    const { lat, lng } = this.map.getCenter().wrap();
    this.#placedFor.place = `${spotToText({ lat, lon: lng })},${this.map.getZoom()}`;
    choose({ map: this.#placedFor.place });
  }

  /** @type {(points: L.LatLng[]) => void} */
  showAll = (points) => void this.map.fitBounds(L.latLngBounds(points), { animate: false, padding: [30, 30], maxZoom: CLOSEST_ZOOM });

  /**
   * @param {Spot} spot
   * @param {number} leastZoom
   */
  showClosely({ lat, lon }, leastZoom = CLOSEST_ZOOM - 1) {
    this.map.setView([lat, lon], Math.max(this.map.getZoom(), leastZoom), { animate: false });
  }

  /** @param {Position} position */
  keepInSight([lon, lat]) {
    const margin = this.map.getSize().multiplyBy(0.2);
    this.map.panInside([lat, lon], { padding: margin, animate: false });
  }

  /** @param {Roads | null | undefined} roads */
  #place(roads) {
    const { view, choices } = current();
    const place = choices.map ?? "";
    if (this.#placedFor.view === view && this.#placedFor.place === place) return;
    const centre = spotFromText(place);
    const zoom = Number(place.split(",")[2]);
    const isChosen = centre !== null && zoom >= 0;
    const [west, south, east, north] = roads?.bbox ?? [];
    const opensOn = this.#scene.opensOn ?? (roads ? [L.latLng(south, west), L.latLng(north, east)] : "later");
    if (!isChosen && opensOn === "later") return;
    this.#placedFor = { view, place };
    this.#quietly(() => {
      this.map.invalidateSize({ pan: false });
      if (isChosen) this.map.setView([centre.lat, centre.lon], zoom, { animate: false });
      else if (opensOn !== "later") this.showAll(opensOn);
    });
  }

  /**
   * The roads of the last place stay until those of the new one have come.
   * @param {Roads} roads
   * @returns {Drawing}
   */
  #roads(roads) {
    const bounds = this.map.getBounds();
    const question = [roads.version, bounds.toBBoxString()];
    const lines = need("road lines", question, Infinity, (signal) => ask("roads/lines", { signal, query: { bbox: bounds.pad(0.3).toBBoxString() } }));
    const names = need("street names", question, Infinity, (signal) => ask("streets", { signal, query: { bbox: bounds.toBBoxString() } }));
    this.#roadLines = lines.value ?? this.#roadLines;
    this.overlay.streets = names.value?.streets ?? this.overlay.streets;
    const ofClass = (/** @type {GeoJSON.Feature<GeoJSON.MultiLineString>} */ { geometry, properties }) => {
      const width = WIDTHS[properties?.class];
      const style = { color: width ? "#aeb9c4" : "#cdd5dd", weight: width ?? 1.3, pane: "roads" };
      return L.geoJSON(geometry, { style, interactive: false });
    };
    return { of: [this.#roadLines], make: () => this.#roadLines?.features.map(ofClass) ?? [] };
  }

  /**
   * @param {Scene} scene
   * @param {Roads | null | undefined} roads Null where none are loaded.
   * @param {string | null | undefined} tileUrl
   */
  show(scene, roads, tileUrl) {
    this.#scene = scene;
    this.#place(roads);
    /** @type {Record<string, Drawing>} */
    const drawings = { ...scene.drawings };
    if (roads && this.#placedFor.view) drawings.roads = this.#roads(roads);
    if (tileUrl) drawings.tiles = { of: [tileUrl], make: () => [L.tileLayer(tileUrl)] };
    for (const [name, { of, group }] of this.#drawn) {
      if (!drawings[name]?.of.every((part, at) => part === of[at])) {
        group.remove();
        this.#drawn.delete(name);
      }
    }
    for (const [name, { of, make }] of Object.entries(drawings)) {
      if (!this.#drawn.has(name)) this.#drawn.set(name, { of, group: L.layerGroup(make()).addTo(this.map) });
    }
    this.overlay.dots = scene.dots ?? [];
    this.overlay.paintSoon();
  }
}
