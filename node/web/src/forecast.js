// How many vehicles will be free in each zone.

import { need } from "./answers.js";
import { ask } from "./api.js";
import { html } from "./lit-html.js";
import { COLOURS, hint, menu, named, picked, shown, table, zoneSet } from "./parts.js";
import { shadeLegend, shadedZones } from "./shapes.js";
import { whole } from "./words.js";
import { countByZone } from "./zones.js";

/** By minutes, written so that they keep this order. */
const AHEAD = { "10 min": "10 minutes", "20 min": "20 minutes", "30 min": "30 minutes", "60 min": "an hour" };
const SECONDS = 30;

const tenths = (/** @type {number} */ figure) => figure.toFixed(1);

/**
 * @param {Vehicle[]} free
 * @returns {import("./map.js").Scene}
 */
export function forecast(free) {
  const { set, chooser, isKnown } = zoneSet();
  if (!set) return { panel: hint(isKnown ? "A forecast needs zones, and this cluster has none." : "") };
  const query = { zones: set.name, in: 60 * parseInt(picked("ahead", Object.keys(AHEAD))) };
  const shapes = need("zone shapes", set, Infinity, (signal) => ask(`zones/${encodeURIComponent(set.name)}`, { signal, seconds: SECONDS })).value;
  /** @type {import("./answers.js").Answer<Forecast[]>} */
  const rows = need("forecast", [query, set], SECONDS, (signal) => ask("fleet/forecast", { signal, query, seconds: SECONDS }));
  const figures = new Map(rows.value?.map((row) => [row.zone, row.free_then]));

  /** @param {Forecast[]} all */
  function ranking(all) {
    if (!shapes) return hint("Waiting for the node…");
    const now = countByZone(shapes, free);
    const some = all.filter((row) => now.has(row.zone) || row.free_then >= 0.05).toSorted((a, b) => b.free_then - a.free_then);
    const cells = some.map((row) => [named(row.zone), whole(now.get(row.zone) ?? 0), tenths(row.free_then)]);
    const outside = now.has("") ? [["In no zone", whole(now.get("") ?? 0), "not forecast"]] : [];
    if (cells.length + outside.length === 0) return hint("No vehicle is expected to be free in any zone.");
    return html`${shadeLegend(figures, COLOURS.green, tenths)}<div id="forecast">${table(["Zone", "Free now", "Expected then"], [...cells, ...outside])}</div>`;
  }

  const make = () => (shapes && rows.value ? [shadedZones(shapes, figures, COLOURS.green, (figure) => `${tenths(figure)} free`)] : []);
  return {
    panel: html`<h2>Free vehicles by zone</h2><div class="controls">${menu("In", "ahead", AHEAD)}${chooser}</div>${shown(rows, ranking)}`,
    drawings: { forecast: { of: [shapes, rows.value], make } },
  };
}
