// Hour and weekday profiles, for the fleet or for one vehicle, and zones shaded by the same measure.

import { need } from "./answers.js";
import { ask } from "./api.js";
import "./bar-chart.js";
import { reveal } from "./focus.js";
import { html, nothing } from "./lit-html.js";
import { COLOURS, field, hint, link, menu, named, picked, shown, table, timeZoneField, zoneSet } from "./parts.js";
import { shadeLegend, shadedZones } from "./shapes.js";
import { choose } from "./state.js";
import { visits } from "./visits.js";
import { counted, percent, timeZone, whole } from "./words.js";
import { countByZone } from "./zones.js";

/** @type {Record<string, string>} */
const MEASURES = { pickups: "Pickups", dropoffs: "Dropoffs", distance: "Distance", occupancy: "Occupancy" };
/** Means come first, since a period seldom has as many of each weekday. */
const SUMS = { day: "Mean of days with fixes", total: "Totals" };
const UNITS = { km: "Kilometres", miles: "Miles" };
const WEEKDAYS = ["Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday"];
const HOURS = Array.from({ length: 24 }, (_, hour) => hour);
const RANKED_ZONES = 10;
const FRESH_SECONDS = 60;
const PATIENCE_SECONDS = 30;

/** @typedef {{total: ReportRow, hours: ReportRow[], weekdays: ReportRow[], zones: ReportRow[]}} Reports */

/**
 * @param {Record<string, string | undefined>} query
 * @param {string | undefined} zones
 * @param {AbortSignal} signal
 * @returns {Promise<Reports>}
 */
async function reports(query, zones, signal) {
  const report = (/** @type {Record<string, string>} */ more) => ask("fleet/report", { signal, query: { ...query, ...more }, seconds: PATIENCE_SECONDS });
  const asked = [report({ by: "total" }), report({ by: "hour" }), report({ by: "weekday" }), zones ? report({ by: "zone", zones }) : []];
  const [[total], hours, weekdays, byZone] = await Promise.all(asked);
  return { total, hours, weekdays, zones: byZone };
}

/**
 * The chosen measure: its name with its unit, and how to read it from a row.
 * @param {string} unit
 */
function chosenMeasure(unit) {
  const measure = picked("measure", Object.keys(MEASURES));
  if (measure === "occupancy") return { name: "Occupied, % of the time", of: (/** @type {ReportRow | undefined} */ row) => 100 * (row?.occupancy ?? 0) };
  const isMean = picked("sum", Object.keys(SUMS)) === "day";
  const column = (measure === "distance" ? `distance_${unit}` : measure) + (isMean ? "_per_day" : "");
  const name = MEASURES[measure] + (measure === "distance" ? `, ${unit}` : "") + (isMean ? " a day" : "");
  return { name, of: (/** @type {ReportRow | undefined} */ row) => row?.[column] ?? 0 };
}

/** @type {(figure: number) => string} */
const rounded = (figure) => (figure > 0 && figure < 10 && !Number.isInteger(figure) ? figure.toFixed(1) : whole(figure));

/**
 * A chart, with its highest bar in words and its figures in a table.
 * @param {import("./bar-chart.js").Bars} bars
 * @param {string[]} names Of the bars, in full.
 */
function profile(bars, names) {
  const highest = Math.max(...bars.values);
  const rows = names.map((name, at) => [name, rounded(bars.values[at])]);
  return html`
    ${highest > 0 ? html`<p>Busiest: <b>${names[bars.values.indexOf(highest)]}</b>, with ${rounded(highest)}.</p>` : nothing}
    <bar-chart .bars=${bars}></bar-chart>
    <details><summary>Figures</summary>${table([bars.axis, bars.measure], rows)}</details>`;
}

/**
 * The vehicle that someone means, whatever their capitals and spaces.
 * @param {string | undefined} typed
 * @param {string[]} names
 */
function vehicleMeant(typed, names) {
  if (!typed || names.includes(typed)) return typed;
  const plain = (/** @type {string} */ name) => name.toLowerCase().replace(/\s/g, "");
  return names.find((name) => plain(name) === plain(typed)) ?? (typed.trim() || undefined);
}

/** @param {string} zone */
function showVisits(zone) {
  choose({ zone });
  reveal("selected");
}

/**
 * @param {import("./main.js").Stage} stage
 * @returns {import("./map.js").Scene}
 */
export function trends({ choices }) {
  const { from, to } = choices;
  const unit = picked("unit", Object.keys(UNITS));
  const measure = chosenMeasure(unit);
  const { set, chooser, isKnown } = zoneSet();
  /** @type {import("./answers.js").Answer<ReportRow[]>} */
  const vehicles = need("vehicle names", null, FRESH_SECONDS, (signal) => ask("fleet/report", { signal, query: { by: "vehicle" }, seconds: PATIENCE_SECONDS }));
  const names = vehicles.value?.map((row) => row.vehicle) ?? [];
  const vehicle = vehicleMeant(choices.vehicle, names);
  const query = { vehicle, from, to, unit, timezone: timeZone() };
  const found = need("reports", [query, set], FRESH_SECONDS, (signal) => reports(query, set?.name, signal));
  const shapes = set && need("zone shapes", set, Infinity, (signal) => ask(`zones/${encodeURIComponent(set.name)}`, { signal, seconds: PATIENCE_SECONDS })).value;
  const figures = new Map(found.value?.zones.filter((row) => row.zone).map((row) => [row.zone, measure.of(row)]));

  function byZone() {
    if (!set) return hint(isKnown ? "This cluster has no zones to give figures by." : "");
    const highest = [...figures].toSorted((a, b) => b[1] - a[1]).slice(0, RANKED_ZONES);
    const rows = highest.map(([zone, figure]) => [link(named(zone), () => showVisits(zone)), rounded(figure)]);
    const outside = found.value?.zones.filter((row) => !row.zone).map((row) => ["In no zone", rounded(measure.of(row))]) ?? [];
    return html`
      <h2>By zone</h2>
      ${hint("Click a zone, here or on the map, for its visits.")} ${shadeLegend(figures, COLOURS.blue, rounded)}
      ${table(["Zone", measure.name], [...rows, ...outside])}`;
  }

  /** @param {Reports} reports */
  function results({ total, hours, weekdays }) {
    if (total.fixes === 0 && vehicle && vehicles.value && !names.includes(vehicle)) return hint(html`No vehicle is called ${named(vehicle)}.`);
    if (total.fixes === 0) return hint(vehicle || from || to ? "No fixes are stored for these choices." : "No fixes are stored yet.");
    const driven = `${whole(total[`distance_${unit}`])} ${unit}`;
    const hourly = HOURS.map((hour) => measure.of(hours.find((row) => row.hour === hour)));
    const daily = WEEKDAYS.map((day) => measure.of(weekdays.find((row) => row.weekday === day)));
    return html`
      <p id="summary">
        <b>${named(vehicle ?? "All vehicles")}</b>: ${counted(total.pickups, "pickup")} and ${driven} in ${counted(total.days, "day")};
        occupied ${percent(total.occupancy)} of the time.
      </p>
      <h2>By hour</h2>
      ${profile({ labels: HOURS.map(String), values: hourly, measure: measure.name, axis: `hour in ${query.timezone}` }, HOURS.map((hour) => `${hour}:00 to ${hour + 1}:00`))}
      <h2>By weekday</h2>
      ${profile({ labels: WEEKDAYS.map((day) => day.slice(0, 3)), values: daily, measure: measure.name, axis: `weekday in ${query.timezone}` }, WEEKDAYS)}
      ${byZone()}`;
  }

  const panel = html`
    <div class="controls">
      ${field("Vehicle", "vehicle", { placeholder: "All vehicles", suggestions: names })}
      ${field("From", "from", { type: "date" })} ${field("To", "to", { type: "date" })}
      ${menu("Measure", "measure", MEASURES)}
    </div>
    ${set && choices.zone ? visits(set.name, choices.zone, query) : nothing} ${shown(found, results)}
    <div class="controls">${menu("Shown as", "sum", SUMS)} ${menu("Unit", "unit", UNITS)} ${timeZoneField()} ${chooser}</div>`;

  /** @param {Spot} spot */
  function onClick(spot) {
    const [zone] = shapes ? countByZone(shapes, [spot]).keys() : [];
    if (zone) showVisits(zone);
  }

  const make = () => (shapes && found.value ? [shadedZones(shapes, figures, COLOURS.blue, rounded)] : []);
  return { panel, onClick, drawings: { zones: { of: [shapes, found.value, measure.name], make } } };
}
