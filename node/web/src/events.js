// The last events of the log.

import { need } from "./answers.js";
import { ask } from "./api.js";
import { html } from "./lit-html.js";
import { hint, named, shown, table } from "./parts.js";
import { addressIn } from "./state.js";
import { vehicleLink } from "./vehicle.js";
import { clock, dayOf, timeZone } from "./words.js";

const LISTED = 8;
/** @type {Record<string, string>} */
const WORDS = { entered: "entered", left: "left", withdrawn: "did not cross then:", silent: "went silent", late: "is late", detour: "is on a detour", arrived: "arrived" };

/** Those that are shown, which stay while the focus is among them. @type {FleetEvent[]} */
let listed = [];

/**
 * @param {import("./main.js").Stage} stage
 * @param {Map<string, Vehicle> | undefined} board
 */
export function recentEvents(stage, board) {
  /** @type {import("./answers.js").Answer<{events: FleetEvent[]}>} */
  const found = need("events", null, 2, (signal) => ask("events", { signal, query: { last: LISTED } }));

  /** @param {FleetEvent} event */
  function row({ kind, vehicle, time, zones, zone }) {
    const visits = addressIn("trends", { zones, zone, from: dayOf(time), to: dayOf(time), tz: timeZone() });
    const what = html`${WORDS[kind] ?? kind} ${zone === undefined ? "" : html`<a href=${visits}>${named(zone)}</a>`}`;
    return [clock(time, { timeZoneName: undefined }), vehicleLink(stage, vehicle, board?.get(vehicle)), kind === "late" || kind === "detour" ? html`<b>${what}</b>` : what];
  }

  /** @param {{events: FleetEvent[]}} page */
  function list({ events }) {
    if (!document.getElementById("events")?.contains(document.activeElement)) listed = events.toReversed();
    return listed.length ? table(["Time", "Vehicle", "Event"], listed.map(row)) : hint("Nothing has happened yet.");
  }

  return html`<h2>Recent events</h2><div id="events">${shown(found, list)}</div>`;
}
