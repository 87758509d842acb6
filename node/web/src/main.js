// Shows the view that the address names.

import { notify } from "./api.js";
import { cluster } from "./cluster.js";
import { byId, make } from "./dom.js";
import { fleet } from "./fleet.js";
import { createMap } from "./map.js";
import { predict } from "./predict.js";
import { trends } from "./trends.js";

/** @type {Record<string, (stage: import("./map.js").Stage) => Promise<void>>} */
const VIEWS = { predict, fleet, trends, cluster };
const atlas = "L" in window && "Chart" in window ? createMap() : null;
let current = new AbortController();

async function show() {
  current.abort();
  current = new AbortController();
  const { signal } = current;
  const name = !atlas ? "cluster" : Object.hasOwn(VIEWS, location.hash.slice(1)) ? location.hash.slice(1) : "predict";
  const panel = make("div");
  byId("panel").replaceChildren(panel);
  document.querySelectorAll("nav a").forEach((tab) => (tab.ariaCurrent = String(tab.getAttribute("href") === `#${name}`)));
  document.querySelectorAll("main").forEach((main) => (main.className = name));
  notify(atlas ? "" : "This build has no map or chart library. Install Node.js with npm, and build wayahead again.");
  if (!atlas || name === "cluster") return cluster({ panel, signal });
  const { map, findRoads } = atlas;
  map.invalidateSize();
  const hasRoads = await findRoads();
  signal.throwIfAborted();
  const layer = L.layerGroup().addTo(map);
  signal.addEventListener("abort", () => map.off("click").removeLayer(layer));
  await VIEWS[name]({ map, layer, panel, hasRoads, signal, onClick: (handler) => void map.on("click", handler) });
}

addEventListener("unhandledrejection", (event) => {
  event.preventDefault();
  if (event.reason.name !== "AbortError") notify(event.reason.message);
});
addEventListener("hashchange", show);
void show();
