// Vehicles as they move. Pick a place for the nearest free ones, or a vehicle for its trip.

import { need } from "./answers.js";
import { listen } from "./api.js";
import { recentEvents } from "./events.js";
import { steady } from "./focus.js";
import { forecast } from "./forecast.js";
import { html, nothing } from "./lit-html.js";
import { nearest } from "./nearest.js";
import { COLOURS, field, hint, key, named, shown, table, timeZoneField, toggle } from "./parts.js";
import { spotFromText, spotToText } from "./state.js";
import { streetSearch } from "./street-search.js";
import { traffic } from "./traffic.js";
import { oneVehicle, select, stateOf, vehicleLink } from "./vehicle.js";
import { whole } from "./words.js";

/** @typedef {Map<string, Vehicle>} Board */
/** @typedef {import("./main.js").Stage} Stage */

/** In the order in which they are drawn. */
const STATES = { silent: COLOURS.grey, occupied: COLOURS.orange, free: COLOURS.green };
const LISTED = 8;
const CLICK_PIXELS = 7;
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
  const listed = steady("vehicles", found.toSorted(inOrder).slice(0, LISTED), (name) => all.find((one) => one.vehicle === name));
  const rows = listed.map((one) => [vehicleLink(stage, one.vehicle, one), key(STATES[stateOf(one)], stateOf(one)), named(one.name)]);
  if (rows.length === 0) return hint(text ? "No vehicle has that in its name." : "");
  return html`${table(["Vehicle", "State", "On"], rows)}${found.length > LISTED ? hint(`And ${whole(found.length - LISTED)} more.`) : nothing}`;
}

/** @type {(stage: Stage, visible: Vehicle[], spot: Spot) => void} */
function click({ atlas }, visible, spot) {
  const pixel = atlas.overlay.pixel(spot);
  const away = (/** @type {Vehicle} */ one) => atlas.overlay.pixel(one).distanceTo(pixel);
  const [hit] = visible.filter((one) => away(one) <= CLICK_PIXELS).toSorted((a, b) => away(a) - away(b));
  select(hit ? { vehicle: hit.vehicle } : { near: spotToText(spot) });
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
  const selected = choices.vehicle ? oneVehicle(stage, choices.vehicle) : place && nearest(stage, place, board.value);
  const ahead = choices.forecast === "yes" ? forecast(all.filter((one) => stateOf(one) === "free")) : null;
  const today = choices.traffic === "yes" && roads.value ? traffic(stage) : null;
  const close = html`<button class="close" @click=${() => select({})}>Close</button>`;
  const search = roads.value && streetSearch(stage, { "Nearest free": (spot) => select({ near: spotToText(spot) }) });
  const panel = html`
    ${shown(board, () => html`<p id="totals">${totals()}</p>`)}
    <div class="controls">
      ${toggle("Show silent", "silent", showsSilent)}${toggle("Traffic", "traffic", today !== null)}${toggle("Forecast by zone", "forecast", ahead !== null)}
    </div>
    ${selected ? html`<div class="card">${close}${selected.panel}</div>` : hint("Click a place for the nearest free vehicles, or a vehicle for where it is going.")}
    ${today?.panel} ${ahead?.panel}
    <div class="controls">${field("Find a vehicle", "find", { type: "search" })}</div>
    <div id="vehicles">${board.value && shown(board, () => vehicleList(stage, all, visible))}</div>
    ${recentEvents(stage, board.value)} ${search}
    <div class="controls">${timeZoneField()}</div>`;
  const opensOnVehicles = !choices.map && visible.length > 0;
  return {
    panel,
    opensOn: board.value ? (opensOnVehicles ? cornersOfMost(visible) : undefined) : "later",
    dots: [...(selected?.dots ?? []), ...groups.filter(({ state }) => showsSilent || state !== "silent")],
    drawings: { ...ahead?.drawings, ...today?.drawings, ...selected?.drawings },
    onClick: today?.onClick ?? ((spot) => click(stage, visible, spot)),
  };
}
