// Vehicles as they move. Pick a place for the nearest free ones, or a vehicle for its trip.

import { isOld, need } from "./answers.js";
import { ask, listen } from "./api.js";
import { forecast } from "./forecast.js";
import { html, nothing } from "./lit-html.js";
import { COLOURS, field, hint, key, link, shown, table, timeZoneField, toggle } from "./parts.js";
import { line, ring } from "./shapes.js";
import { choose, spotFromText, spotToText } from "./state.js";
import { streetSearch } from "./street-search.js";
import { oneVehicle, stateOf } from "./vehicle.js";
import { distance, whole } from "./words.js";

/** @typedef {Map<string, Vehicle>} Board */
/** @typedef {import("./main.js").Stage} Stage */

/** In the order in which they are drawn. */
const STATES = { silent: COLOURS.grey, occupied: COLOURS.orange, free: COLOURS.green };
const LISTED = 15;
const CLICK_PIXELS = 7;
const VEHICLE_ZOOM = 14;
/** The map opens on all but this share of the vehicles at each side. */
const STRAY_SHARE = 0.05;

/**
 * Each connection begins with an empty board, so a vehicle that was forgotten meanwhile is gone.
 * @type {import("./answers.js").Load<Board>}
 */
function followFleet(signal, publish) {
  /** @type {Board} */
  const board = new Map();
  return listen("vehicles/stream", signal, (events) => {
    for (const { name, data } of events) {
      if (name === "gone") board.delete(data.vehicle);
      if (name === "message") board.set(data.vehicle, data);
    }
    publish(board);
  });
}

/** @param {Vehicle[]} vehicles */
function cornersOfMost(vehicles) {
  const lats = Float64Array.from(vehicles, ({ lat }) => lat).sort();
  const lons = Float64Array.from(vehicles, ({ lon }) => lon).sort();
  const strays = Math.floor(STRAY_SHARE * vehicles.length);
  return [strays, vehicles.length - 1 - strays].map((at) => L.latLng(lats[at], lons[at]));
}

/** @type {(stage: Stage, one: Vehicle) => unknown} */
const vehicleLink = ({ atlas }, one) =>
  link(one.vehicle, () => {
    choose({ vehicle: one.vehicle, near: "" });
    atlas.showClosely(one, VEHICLE_ZOOM);
    setTimeout(() => document.getElementById("selected")?.focus());
  });

/**
 * @param {Stage} stage
 * @param {Spot} place
 * @returns {import("./map.js").Scene}
 */
function nearest(stage, place) {
  /** @type {import("./answers.js").Answer<{vehicles: NearVehicle[]}>} */
  const found = need("nearest", place, 1, (signal) => ask("vehicles/nearest", { signal, query: place }));
  const row = (/** @type {NearVehicle} */ one) => [vehicleLink(stage, one), one.name ?? "", distance(one.distance)];
  // Those that were free a while ago are not offered as free.
  const vehicles = isOld(found) ? [] : (found.value?.vehicles ?? []);
  const list = () => {
    if (isOld(found)) return hint("It is not known which are free now.");
    return vehicles.length ? table(["Vehicle", "On", "Away"], vehicles.map(row)) : hint("None is free.");
  };
  const dashes = (/** @type {Vehicle} */ one) => line([[place.lon, place.lat], [one.lon, one.lat]], COLOURS.green, 2, { dashArray: "4 5" });
  return {
    panel: html`<h2>Nearest free vehicles</h2><div id="nearest">${shown(found, list)}</div>`,
    drawings: { nearest: { of: [found.value, isOld(found)], make: () => [ring(place, COLOURS.ink, 6), ...vehicles.map(dashes)] } },
  };
}

/**
 * A search also finds the vehicles that are hidden.
 * @param {Stage} stage
 * @param {Vehicle[]} all
 * @param {Vehicle[]} visible
 */
function vehicleList(stage, all, visible) {
  const text = stage.choices.find?.trim().toLowerCase();
  const found = text ? all.filter((one) => one.vehicle.toLowerCase().includes(text)) : visible;
  // The shortest names that fit come first, so that cab-1 can be found among cab-10 and cab-100.
  const inOrder = (/** @type {Vehicle} */ a, /** @type {Vehicle} */ b) => (text && a.vehicle.length - b.vehicle.length) || (a.vehicle < b.vehicle ? -1 : 1);
  const rows = found.toSorted(inOrder).slice(0, LISTED).map((one) => [vehicleLink(stage, one), key(STATES[stateOf(one)], stateOf(one)), one.name ?? ""]);
  if (rows.length === 0) return hint(text ? "No vehicle has that in its name." : "");
  return html`${table(["Vehicle", "State", "On"], rows)}${found.length > LISTED ? hint(`And ${whole(found.length - LISTED)} more.`) : nothing}`;
}

/** @type {(stage: Stage, visible: Vehicle[], spot: Spot) => void} */
function click({ atlas }, visible, spot) {
  const pixel = atlas.overlay.pixel(spot);
  const away = (/** @type {Vehicle} */ one) => atlas.overlay.pixel(one).distanceTo(pixel);
  const [hit] = visible.filter((one) => away(one) <= CLICK_PIXELS).toSorted((a, b) => away(a) - away(b));
  choose(hit ? { vehicle: hit.vehicle, near: "" } : { vehicle: "", near: spotToText(spot) });
}

/**
 * @param {Stage} stage
 * @returns {import("./map.js").Scene}
 */
export function fleet(stage) {
  const { choices, roads } = stage;
  const board = need("fleet", null, 0, followFleet);
  const all = [...(board.value?.values() ?? [])];
  const showsSilent = choices.silent ? choices.silent === "yes" : all.every((one) => one.stale);
  const visible = showsSilent ? all : all.filter((one) => !one.stale);
  const groups = Object.entries(STATES).map(([state, colour]) => ({ state, colour, spots: all.filter((one) => stateOf(one) === state) }));
  const totals = () => (all.length ? groups.toReversed().map(({ state, colour, spots }) => key(colour, `${whole(spots.length)} ${state}`)) : "No vehicle has reported yet.");

  const place = spotFromText(choices.near);
  const selected = choices.vehicle ? oneVehicle(stage, choices.vehicle) : place && nearest(stage, place);
  const ahead = choices.forecast === "yes" ? forecast() : null;
  const close = html`<button class="close" @click=${() => choose({ vehicle: "", near: "", day: "" })}>Close</button>`;
  const search = roads.value && streetSearch(stage, { "Nearest free": (spot) => choose({ vehicle: "", near: spotToText(spot) }) });
  const panel = html`
    ${shown(board, () => html`<p id="totals">${totals()}</p>`)}
    <div class="controls">${toggle("Show silent", "silent", showsSilent)}${toggle("Forecast by zone", "forecast", ahead !== null)}</div>
    ${selected ? html`<div class="card">${close}${selected.panel}</div>` : hint("Click a place for the nearest free vehicles, or a vehicle for where it is going.")}
    ${ahead?.panel}
    <div class="controls">${field("Find a vehicle", "find", { type: "search" })}</div>
    <div id="vehicles">${board.value && shown(board, () => vehicleList(stage, all, visible))}</div>
    ${search}
    <div class="controls">${timeZoneField()}</div>`;
  const opensOnVehicles = !choices.map && visible.length > 0;
  return {
    panel,
    opensOn: board.value ? (opensOnVehicles ? cornersOfMost(visible) : undefined) : "later",
    dots: [...(selected?.dots ?? []), ...groups.filter(({ state }) => showsSilent || state !== "silent")],
    drawings: { ...ahead?.drawings, ...selected?.drawings },
    onClick: (spot) => click(stage, visible, spot),
  };
}
