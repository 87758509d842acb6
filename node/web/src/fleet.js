// Vehicles as they move. Click a place for the nearest free ones, or a vehicle for its route.

import { get, pause, readEvents, request } from "./api.js";
import { COLOURS, duration, hint, key, link, make, table } from "./dom.js";
import { line } from "./map.js";

/** @typedef {{vehicle: string, lat: number, lon: number, occupied: boolean | null, stale: boolean}} Vehicle */

const STATES = { free: COLOURS.green, occupied: COLOURS.orange, silent: COLOURS.grey };

/** @type {(vehicle: Vehicle) => keyof STATES} */
const stateOf = ({ stale, occupied }) => (stale ? "silent" : occupied ? "occupied" : "free");

/** @param {import("./map.js").Stage} stage */
export async function fleet({ map, layer, panel, hasRoads, signal, onClick }) {
  /** @type {Map<string, {marker: L.CircleMarker, state: keyof STATES}>} */
  const shown = new Map();
  const overlay = L.layerGroup().addTo(layer);
  const [totals, details] = [make("p", { id: "totals" }), make("div")];
  panel.append(totals, hint("Click a place for the nearest free vehicles, or a vehicle for where it is going."), details);
  /** Shows the selection again as things move. @type {(() => Promise<void>) | null} */
  let selection = null;

  /** @type {(path: string, query: Record<string, number>, draw: (answer: any) => Node[]) => Promise<void>} */
  function select(path, query, draw) {
    const refresh = async () => {
      const answer = await get(path, query, signal);
      if (selection !== refresh) return;
      overlay.clearLayers();
      details.replaceChildren(...draw(answer));
    };
    selection = refresh;
    return refresh();
  }

  /** @param {string} id */
  const selectVehicle = (id) =>
    select("vehicle", { id }, (one) => {
      if (one.route?.geometry) line(one.route.geometry, COLOURS.blue, 5, { opacity: 0.8 }).addTo(overlay);
      L.circleMarker([one.lat, one.lon], { radius: 11, color: COLOURS.blue, fill: false, interactive: false }).addTo(overlay);
      const going = one.route ? `Probably going: ${one.route.names.join(" → ")} (${duration(one.route.seconds)})` : "No route is predicted.";
      return [make("h2", {}, one.vehicle), hint(`${stateOf(one)}${one.name ? `, on ${one.name}` : ""}, at ${new Date(one.time).toLocaleString()}`), make("p", {}, going)];
    });

  onClick(({ latlng }) =>
    select("vehicles/nearest", { lat: latlng.lat, lon: latlng.wrap().lng }, ({ vehicles }) => {
      const rows = vehicles.map((/** @type {any} */ one) => {
        L.polyline([latlng, [one.lat, one.lon]], { color: COLOURS.green, weight: 2, dashArray: "4 5", interactive: false }).addTo(overlay);
        return [link(one.vehicle, () => selectVehicle(one.vehicle)), one.name ?? "", `${Math.round(one.distance)} m`];
      });
      return [make("h2", {}, "Nearest free vehicles"), rows.length ? table(["Vehicle", "On", "Away"], rows) : hint("None is free.")];
    }),
  );

  /** @type {(name: string, vehicle: Vehicle) => void} */
  function update(name, vehicle) {
    let marker = shown.get(vehicle.vehicle)?.marker;
    if (name === "gone") {
      if (marker) layer.removeLayer(marker);
      shown.delete(vehicle.vehicle);
      return;
    }
    if (!marker) {
      marker = L.circleMarker([vehicle.lat, vehicle.lon], { radius: 6, color: "white", weight: 1.5, fillOpacity: 1, bubblingMouseEvents: false });
      marker.bindTooltip(() => make("span", {}, vehicle.vehicle)).on("click", () => selectVehicle(vehicle.vehicle)).addTo(layer);
      if (!hasRoads && shown.size === 0) map.setView(marker.getLatLng(), 12);
    }
    shown.set(vehicle.vehicle, { marker: marker.setLatLng([vehicle.lat, vehicle.lon]).setStyle({ fillColor: STATES[stateOf(vehicle)] }), state: stateOf(vehicle) });
  }

  async function follow() {
    for (;;) {
      await readEvents(await request("vehicles/stream", {}, signal), update);
      await pause(1);
    }
  }

  async function summarise() {
    for (let tick = 0; !signal.aborted; tick++) {
      const count = (/** @type {string} */ state) => [...shown.values()].filter((one) => one.state === state).length;
      const keys = Object.entries(STATES).map(([state, colour]) => key(colour, `${count(state)} ${state}`));
      totals.replaceChildren(...(shown.size ? keys : ["No vehicle has reported yet."]));
      await Promise.all([pause(0.5), tick % 4 === 3 && selection?.().catch(() => (selection = null))]);
    }
  }

  await Promise.all([follow(), summarise()]);
}
