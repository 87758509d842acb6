// The nodes, their shares, and hand-off as it happens.

import { get, pause } from "./api.js";
import { COLOURS, bar, hint, key, make, table } from "./dom.js";

const PARTITIONS = 1024;
/** @type {Record<string, string>} */
const STATES = { up: COLOURS.green, down: COLOURS.orange, joining: COLOURS.blue, leaving: COLOURS.pink };

/** @param {any} node */
function row(node) {
  const sizes = [node.fixes.toLocaleString(), node.entries.toLocaleString(), `${(node.stored_bytes / 1e6).toFixed(1)}\u00a0MB`];
  const pending = [...node.pending, node.trouble].filter(Boolean).join("; ");
  return [node.name, key(STATES[node.state], node.state), bar(node.partitions / PARTITIONS), pending || "–", ...sizes.map((size) => (node.state === "down" ? "–" : size)), node.address];
}

/** @param {{panel: HTMLElement, signal: AbortSignal}} stage */
export async function cluster({ panel, signal }) {
  const [headline, settings, nodes] = [make("h2"), hint(""), make("div")];
  panel.append(headline, settings, nodes);
  for (;;) {
    const status = await get("status", {}, signal);
    const up = status.nodes.filter((/** @type {any} */ node) => node.state !== "down").length;
    const state = !status.formed ? "Waiting for the expected nodes" : 2 * up <= status.nodes.length ? "No majority" : status.settled ? "Settled" : "Working";
    headline.textContent = `${state}: ${up} of ${status.nodes.length} nodes up`;
    settings.textContent = `Replicas ${status.replicas}; ${status.model} of order ${status.order}; ${status.roads_version ? "roads loaded" : "no roads"}.`;
    nodes.replaceChildren(table(["Name", "State", "Share", "Pending", "Fixes", "Counts", "Disk", "Address"], status.nodes.map(row)));
    await pause(1);
  }
}
