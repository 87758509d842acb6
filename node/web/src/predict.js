// Click along streets; see the next roads, the likely route and the destinations.

import { get } from "./api.js";
import { COLOURS, bar, duration, hint, key, link, make, table } from "./dom.js";
import { line } from "./map.js";

/** @typedef {{id: string, next: string[], reverse: string | null, geometry: {coordinates: number[][]}}} Edge */

/** @type {(id: string) => Promise<Edge>} */
const edge = (id) => get(`edges/${encodeURIComponent(id)}`);

/**
 * An arrow, which tells two directions of one street apart.
 * @param {number[][]} line
 */
function heading(line) {
  const [[west, south], [east, north]] = [line[0], line[line.length - 1]];
  const angle = Math.atan2((east - west) * Math.cos((south * Math.PI) / 180), north - south);
  return "↑↗→↘↓↙←↖"[(Math.round((4 * angle) / Math.PI) + 8) % 8];
}

/** @param {import("./map.js").Stage} stage */
export async function predict({ layer, panel, hasRoads, signal, onClick }) {
  if (!hasRoads) return panel.append(hint("No roads are loaded. Run: wayahead roads load FILE"));
  /** @type {Edge[]} */
  let history = [];
  const zones = (await get("zones", {}, signal)).sets[0]?.name;
  const answers = make("div");
  const button = (/** @type {string} */ text, /** @type {() => Edge[]} */ change) => make("button", { onclick: () => show(change()) }, text);
  panel.append(
    hint("Click a street to start a trip, then the next street, and so on. Click the same one again to turn round."),
    make("div", { className: "controls" }, button("Back", () => history.slice(0, -1)), button("Clear", () => [])),
    answers,
  );

  onClick(async ({ latlng }) => {
    /** @type {Edge} */
    const clicked = await get("edges", { lat: latlng.lat, lon: latlng.wrap().lng }, signal);
    const ways = [clicked, ...(clicked.reverse ? [await edge(clicked.reverse)] : [])];
    const [last, before] = [history.at(-1), history.slice(0, -1)];
    const onward = ways.find((way) => last?.next.includes(way.id));
    if (onward && last) return show(history.length === 1 && onward.id === last.reverse ? [onward] : [...history, onward]);
    // The first click could not show a direction, so the second may settle it.
    const turned = last?.reverse && before.length === 0 ? await edge(last.reverse) : null;
    const other = ways.find((way) => turned?.next.includes(way.id));
    return show(turned && other ? [turned, other] : [clicked]);
  });

  /** @param {Edge[]} driven */
  async function show(driven) {
    history = driven;
    const query = { edges: driven.map(({ id }) => id).join(), from_start: true };
    const asked = driven.length ? [get("predict", query), get("predict/route", query), get("predict/destination", { ...query, top: 3, ...(zones && { zones }) })] : [];
    const [next, routes, ends] = await Promise.all(asked);
    if (history !== driven || signal.aborted) return;
    layer.clearLayers();
    answers.replaceChildren();
    if (!next) return;
    const route = routes.routes[0];
    for (const place of ends.destinations.filter((/** @type {any} */ end) => end.radius)) {
      const style = { color: COLOURS.pink, weight: 1.5, fillOpacity: 0.04 + 0.25 * place.probability, interactive: false };
      L.circle([place.lat, place.lon], { radius: place.radius, ...style }).addTo(layer);
    }
    if (route?.geometry) line(route.geometry, COLOURS.blue, 4, { dashArray: "2 8" }).addTo(layer);
    driven.forEach(({ geometry }) => line(geometry, COLOURS.ink, 6).addTo(layer));
    for (const way of next.next.filter((/** @type {any} */ way) => way.geometry).reverse()) {
      line(way.geometry, COLOURS.orange, 2 + 7 * way.probability, { opacity: 0.35 + 0.65 * way.probability }).addTo(layer);
    }
    if (next.model_empty) return answers.append(hint("The model is empty. Run: wayahead ingest PATH"));
    const follow = (/** @type {any} */ way) => link(`${heading(way.geometry.coordinates)} ${way.name ?? way.edge}`, async () => show([...driven, await edge(way.edge)]));
    answers.append(
      make("h2", {}, key(COLOURS.orange, "Next road")),
      table(["Street", "Chance"], next.next.map((/** @type {any} */ way) => [follow(way), bar(way.probability)])),
      hint(`From a context of order ${next.order}. The trip ends here: ${(100 * next.end).toFixed(1)}%.`),
      make("h2", {}, key(COLOURS.blue, "Likely route")),
      make("p", {}, route ? `${route.names.join(" → ")} (${duration(route.seconds)})` : "The trip goes no further."),
      make("h2", {}, key(COLOURS.pink, "Destinations")),
      table(
        ["Near", "In", "Chance"],
        ends.destinations.map((/** @type {any} */ end) => [[end.name, end.zone].filter(Boolean).join(", ") || end.edge, duration(end.seconds), bar(end.probability)]),
      ),
    );
  }
}
