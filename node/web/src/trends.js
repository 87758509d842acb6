// Hour and weekday profiles, for the fleet or for one vehicle, and zones shaded by pickups.

import { get } from "./api.js";
import { COLOURS, hint, make, table } from "./dom.js";

const MEASURES = { pickups_per_day: "Pickups a day", dropoffs_per_day: "Dropoffs a day", distance_km_per_day: "Kilometres a day", occupancy: "Occupancy" };
const WEEKDAYS = ["Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday"];

/** @type {(label: string, options: string[][]) => HTMLSelectElement} */
const choice = (label, options) => make("select", { ariaLabel: label }, ...options.map(([value, text]) => make("option", { value }, text ?? value)));

/** @param {import("./map.js").Stage} stage */
export async function trends({ layer, panel, signal }) {
  const [vehicles, { sets }] = await Promise.all([get("fleet/report", { by: "vehicle" }, signal), get("zones", {}, signal)]);
  if (vehicles.length === 0) return panel.append(hint("No fixes are stored. Run: wayahead ingest PATH"));
  const timezones = new Set([Intl.DateTimeFormat().resolvedOptions().timeZone, "UTC", ...Intl.supportedValuesOf("timeZone")]);
  const controls = {
    vehicle: choice("Vehicle", [["", "All vehicles"], ...vehicles.map((/** @type {any} */ row) => [row.vehicle])]),
    measure: choice("Measure", Object.entries(MEASURES)),
    timezone: choice("Time zone", [...timezones].map((name) => [name])),
    zones: choice("Zones", sets.map((/** @type {any} */ set) => [set.name])),
  };
  controls.zones.hidden = sets.length < 2;
  const [summary, ranking] = [hint(""), make("div")];
  panel.append(make("div", { className: "controls", onchange: show }, ...Object.values(controls)), summary);
  const byHour = chart("By hour", Array.from({ length: 24 }, (_, hour) => String(hour)));
  const byWeekday = chart("By weekday", WEEKDAYS.map((day) => day.slice(0, 3)));
  panel.append(ranking);

  /** @type {(title: string, labels: string[]) => (data: number[]) => void} */
  function chart(title, labels) {
    const canvas = make("canvas", { ariaLabel: title, role: "img" });
    panel.append(make("h2", {}, title), make("div", { className: "chart" }, canvas));
    const drawn = new Chart(canvas, {
      type: "bar",
      data: { labels, datasets: [{ data: /** @type {number[]} */ ([]), backgroundColor: COLOURS.blue }] },
      options: { animation: false, maintainAspectRatio: false, plugins: { legend: { display: false } }, scales: { x: { grid: { display: false }, ticks: { maxRotation: 0 } } } },
    });
    signal.addEventListener("abort", () => drawn.destroy());
    return (data) => {
      drawn.data.datasets[0].data = data;
      drawn.update();
    };
  }

  async function show() {
    const [measure, vehicle, zones] = [controls.measure.value, controls.vehicle.value, controls.zones.value];
    const report = (/** @type {Record<string, string>} */ more) => get("fleet/report", { timezone: controls.timezone.value, ...(vehicle && { vehicle }), ...more }, signal);
    const [[total], hours, weekdays] = await Promise.all(["total", "hour", "weekday"].map((by) => report({ by })));
    const value = (/** @type {any[]} */ rows, /** @type {string} */ column, /** @type {unknown} */ group) => rows.find((row) => row[column] === group)?.[measure] ?? 0;
    summary.textContent = `${total.pickups.toLocaleString()} pickups and ${Math.round(total.distance_km).toLocaleString()} km in ${total.days} days; occupied ${Math.round(100 * total.occupancy)}% of the time.`;
    byHour(Array.from({ length: 24 }, (_, hour) => value(hours, "hour", hour)));
    byWeekday(WEEKDAYS.map((day) => value(weekdays, "weekday", day)));
    if (!zones) return ranking.replaceChildren(hint("For pickups by zone, run: wayahead zones load NAME FILE"));
    const [shapes, rows] = await Promise.all([get(`zones/${encodeURIComponent(zones)}`, {}, signal), report({ by: "zone", zones })]);
    /** @type {Map<string, number>} */
    const pickups = new Map(rows.filter((/** @type {any} */ row) => row.zone).map((/** @type {any} */ row) => [row.zone, row.pickups]));
    const [most, of] = [Math.max(1, ...pickups.values()), (/** @type {any} */ feature) => pickups.get(feature.id) ?? 0];
    layer.clearLayers();
    L.geoJSON(shapes, {
      style: (feature) => ({ color: "white", weight: 1.5, fillColor: COLOURS.blue, fillOpacity: 0.03 + (0.6 * of(feature)) / most }),
      onEachFeature: (feature, shape) => shape.bindTooltip(make("span", {}, `${feature.id}: ${of(feature)} pickups`), { sticky: true }),
    }).addTo(layer);
    const busiest = [...pickups].sort((a, b) => b[1] - a[1]).slice(0, 10);
    ranking.replaceChildren(make("h2", {}, "Busiest zones"), table(["Zone", "Pickups"], busiest.map(([zone, count]) => [zone, count.toLocaleString()])));
  }

  await show();
}
