// The nodes, their shares, and hand-off as it happens.

import { isOld, need } from "./answers.js";
import { ask } from "./api.js";
import { html, nothing } from "./lit-html.js";
import { COLOURS, bar, hint, key, named, shown, table } from "./parts.js";
import { whole } from "./words.js";

const PARTITIONS = 1024;
/** A node waits five seconds for a member that hangs. */
const STATUS_SECONDS = 12;
/** @type {Record<string, string>} */
const STATES = { up: COLOURS.green, down: COLOURS.orange, joining: COLOURS.blue, leaving: COLOURS.pink };

/** @param {Member} node */
function row(node) {
  const state = node.stepped_down ? key(COLOURS.orange, "stepped down") : key(STATES[node.state], node.state);
  const pending = [...node.pending, node.trouble].filter(Boolean).join("; ");
  const sizes = [whole(node.fixes), whole(node.entries), `${(node.stored_bytes / 1e6).toFixed(1)}\u00a0MB`];
  return [named(node.name), state, bar(node.partitions / PARTITIONS), pending || "–", ...sizes.map((size) => (node.state === "down" ? "–" : size)), node.address];
}

/** @param {Status} status */
function headline({ formed, settled, expect_nodes, unserved_partitions, nodes }) {
  const up = nodes.filter((node) => node.state !== "down").length;
  const expected = Math.max(2, expect_nodes);
  if (!formed) return `Waiting for ${Math.max(1, expected - up)} more of ${expected} nodes`;
  const count = `${up} of ${nodes.length} nodes up`;
  if (2 * up <= nodes.length) return `No majority: ${count}`;
  if (unserved_partitions > 0) return `Partly served: ${count}`;
  return `${settled ? "Settled" : "Working"}: ${count}`;
}

/** @param {Status} status */
function warnings({ formed, unserved_partitions, unwritable_partitions, warning }) {
  const of = (/** @type {number} */ partitions) => `${whole(partitions)} of ${whole(PARTITIONS)} partitions`;
  return [
    formed && unserved_partitions > 0 && `${of(unserved_partitions)} are not served: questions about their vehicles and roads are refused.`,
    formed && unwritable_partitions > 0 && `${of(unwritable_partitions)} take no writes until more of their nodes are up.`,
    warning?.split(";")[0],
  ].map((text) => (text ? html`<p class="warning">${text}</p>` : nothing));
}

/** @param {Status} status */
const details = (status) => html`
  ${warnings(status)}
  ${hint(`Replicas ${status.replicas}; ${status.model} of order ${status.order}; ${status.roads_version ? "roads loaded" : "no roads"}.`)}
  ${table(["Name", "State", "Share", "Pending", "Fixes", "Counts", "Disk", "Address"], status.nodes.map(row))}`;

export function cluster() {
  /** @type {import("./answers.js").Answer<Status>} */
  const status = need("status", null, 1, (signal) => ask("status", { signal, seconds: STATUS_SECONDS }));
  const title = status.value && !isOld(status) ? headline(status.value) : "The cluster's state is not known";
  return { panel: html`<h2>${title}</h2>${shown(status, details)}` };
}
