// Today's traffic on the map, and the roads that are closed.

import { need } from "./answers.js";
import { Problem, ask, askIfPossible } from "./api.js";
import { reveal } from "./focus.js";
import { html, nothing } from "./lit-html.js";
import { COLOURS, field, hint, key, link, menu, named, picked, shown, table } from "./parts.js";
import { latLngs, line, ring } from "./shapes.js";
import { offerSignIn } from "./sign-in.js";
import { choose, current, redraw, spotFromText, spotToText } from "./state.js";
import { counted, dateAndClock, present } from "./words.js";

/** Each from the factor on the usual time at which it begins. */
const PACES = [
  { from: 1.6, colour: "#b2182b", words: "much slower" },
  { from: 1, colour: "#e69f00", words: "slower" },
  { from: 0, colour: "#56b4e9", words: "faster" },
];
const LASTING = { "1 h": "an hour", "4 h": "four hours", "24 h": "a day", open: "until it is opened" };
/** Of a closure that is given as edges, so many are drawn. */
const DRAWN_EDGES = 40;
const TRAFFIC_SECONDS = 15;

/** Why the last change of a closure failed. @type {Problem | null} */
let failure = null;
/** Counts the changes, so that the list is asked for again after each. */
let changes = 0;

/** @type {(text: string | undefined) => Spot[]} */
const cornersOf = (text) => (text ?? "").split(";").flatMap((corner) => spotFromText(corner) ?? []);

/**
 * @param {string} id
 * @param {"PUT" | "DELETE"} method
 * @param {object} [body]
 */
async function change(id, method, body) {
  try {
    await ask(`closures/${encodeURIComponent(id)}`, { signal: new AbortController().signal, method, body });
    failure = null;
    changes++;
    if (body) choose({ corners: "", closure: "" });
  } catch (error) {
    if (!(error instanceof Problem)) throw error;
    failure = error;
  }
  redraw();
}

/** @param {Spot[]} corners */
function close(corners) {
  if (corners.length < 3) return;
  const hours = parseInt(picked("lasting", Object.keys(LASTING)));
  const ring = [...corners, corners[0]].map(({ lat, lon }) => [lon, lat]);
  const until = hours ? new Date(present() + 3_600_000 * hours).toISOString() : undefined;
  const id = current().choices.closure?.trim() || `Drawn ${dateAndClock(present())} #${Date.now() % 1000}`;
  void change(id, "PUT", { geometry: { type: "Polygon", coordinates: [ring] }, until });
}

function warning() {
  if (!failure) return nothing;
  if (failure.needsToken) return html`<p class="warning">Changing a closure takes a write token. ${link("Give one", offerSignIn)}</p>`;
  return html`<p class="warning">${failure.code === "invalid" && failure.message.startsWith("No road") ? "No road lies within those corners" : failure.message}.</p>`;
}

/** @param {Spot[]} corners */
const drawing = (corners) => html`
  <div class="card">
    <h3 id="drawing" tabindex="-1">Close the roads in an area</h3>
    ${hint(`Click its corners on the map: ${counted(corners.length, "corner")} so far, of at least three.`)}
    <div class="controls">${field("Name", "closure")}${menu("For", "lasting", LASTING)}</div>
    <div class="controls">
      <button aria-disabled=${corners.length < 3} @click=${() => close(corners)}>Close these roads</button>
      <button @click=${() => choose({ corners: "", closure: "" })}>Cancel</button>
    </div>
  </div>`;

/** @type {(closure: Closure, signal: AbortSignal) => Promise<Closure & {lines: Position[][]}>} */
async function withLines(closure, signal) {
  const ids = closure.geometry ? [] : closure.edges.slice(0, DRAWN_EDGES);
  /** @type {(Edge | null)[]} */
  const edges = await Promise.all(ids.map((id) => askIfPossible(`edges/${encodeURIComponent(id)}`, { signal })));
  return { ...closure, lines: edges.flatMap((edge) => (edge ? [edge.geometry.coordinates] : [])) };
}

/** @param {Closure & {lines: Position[][]}} closure */
function closureShape({ geometry, lines }) {
  const style = { color: COLOURS.ink, weight: geometry ? 2 : 6, dashArray: "6 6", fillOpacity: 0.25 };
  return L.geoJSON(geometry ?? { type: "MultiLineString", ...{ coordinates: lines } }, { style, interactive: false });
}

/** @param {GeoJSON.FeatureCollection<GeoJSON.LineString>} edges */
function trafficShapes({ features }) {
  const paceOf = (/** @type {GeoJSON.Feature} */ { properties }) => PACES.find(({ from }) => properties?.seconds / properties?.usual_seconds >= from);
  return PACES.toReversed().map((pace) => {
    const lines = features.filter((edge) => paceOf(edge) === pace).map((edge) => latLngs(edge.geometry.coordinates));
    return L.polyline(lines, { color: pace.colour, weight: 4, interactive: false });
  });
}

/**
 * It takes the map's clicks while a closure is being drawn.
 * @param {import("./main.js").Stage} stage
 * @returns {import("./map.js").Scene}
 */
export function traffic({ choices, atlas }) {
  const bbox = atlas.map.getBounds().toBBoxString();
  const edges = need("traffic", bbox, TRAFFIC_SECONDS, (signal) => ask("traffic", { signal, query: { bbox } })).value;
  const closures = need("closures", changes, TRAFFIC_SECONDS, async (signal) => {
    /** @type {{closures: Closure[]}} */
    const listed = await ask("closures", { signal });
    return Promise.all(listed.closures.map((closure) => withLines(closure, signal)));
  });
  const isDrawing = choices.corners !== undefined;
  const corners = cornersOf(choices.corners);

  /** @param {Closure & {lines: Position[][]}} closure */
  function row(closure) {
    const show = () => atlas.map.fitBounds(closureShape(closure).getBounds(), { animate: false, maxZoom: 17 });
    const open = html`<button aria-label="Open ${closure.id}" @click=${() => change(closure.id, "DELETE")}>Open</button>`;
    return [link(named(closure.id), show), closure.until ? dateAndClock(closure.until) : "it is opened", open];
  }

  function begin() {
    failure = null;
    choose({ corners: "none" });
    reveal("drawing");
  }

  const outline = () => [line([...corners, ...corners.slice(0, 1)].map(({ lat, lon }) => [lon, lat]), COLOURS.ink, 2), ...corners.map((corner) => ring(corner, COLOURS.ink, 4))];
  return {
    panel: html`
      <h2>Traffic and closures</h2>
      ${edges?.features.length === 0 ? hint("No road in sight is known to be slower or faster than usual.") : html`<p>${PACES.map(({ colour, words }) => key(colour, words))}than usual</p>`}
      <div id="closures">${shown(closures, (all) => (all.length ? table(["Closed", "Until", ""], all.map(row)) : nothing))}</div>
      ${warning()} ${isDrawing ? drawing(corners) : html`<div class="controls"><button @click=${begin}>Draw a closure</button></div>`}`,
    drawings: {
      traffic: { of: [edges], make: () => (edges ? trafficShapes(edges) : []) },
      closures: { of: [closures.value], make: () => closures.value?.map(closureShape) ?? [] },
      corners: { of: [choices.corners], make: outline },
    },
    onClick: isDrawing ? (spot) => choose({ corners: [...corners, spot].map(spotToText).join(";") }) : undefined,
  };
}
