// Numbers and times as people say them.

import { current } from "./state.js";

/** @type {(number: number) => string} */
export const whole = (number) => Math.round(number).toLocaleString();

/** @type {(number: number, one: string, several?: string) => string} */
export const counted = (number, one, several = `${one}s`) => `${whole(number)} ${Math.round(number) === 1 ? one : several}`;

/** @param {number} share */
export function percent(share) {
  if (share > 0 && share < 0.01) return "<1%";
  if (share > 0.99 && share < 1) return ">99%";
  return `${Math.round(100 * share)}%`;
}

/** @type {(metres: number) => string} */
export const distance = (metres) => (metres < 950 ? `${whole(metres)}\u00a0m` : `${(metres / 1000).toFixed(1)}\u00a0km`);

/** @param {number | null} seconds */
export function duration(seconds) {
  if (seconds === null) return "";
  if (seconds >= 3 * 3600) return `${whole(seconds / 3600)}\u00a0h`;
  return seconds < 90 ? `${whole(seconds)}\u00a0s` : `${whole(seconds / 60)}\u00a0min`;
}

/** @param {string} name */
export function isTimeZone(name) {
  try {
    return Boolean(new Intl.DateTimeFormat("en", { timeZone: name }));
  } catch {
    return false;
  }
}

/** @type {string | undefined} */
let zoneOfCluster;
/** @type {number | undefined} */
let timeOfCluster;

/**
 * UTC is what a cluster has until it is given a zone.
 * @param {{timezone?: string, now?: string} | undefined} settings
 */
export function followCluster({ timezone, now } = {}) {
  zoneOfCluster = timezone && timezone !== "UTC" && isTimeZone(timezone) ? timezone : undefined;
  timeOfCluster = now ? Date.parse(now) : undefined;
}

/** In Unix milliseconds. While only a replay runs, it is the replay's time. */
export const present = () => timeOfCluster ?? Date.now();

/** @type {(time: string | null) => string} */
export const age = (time) => (time ? duration(Math.max(0, present() - Date.parse(time)) / 1000) : "");

/** The one that is chosen, or else the cluster's, or else the browser's. */
export function timeZone() {
  const { tz } = current().choices;
  if (tz && isTimeZone(tz)) return tz;
  return zoneOfCluster ?? Intl.DateTimeFormat().resolvedOptions().timeZone;
}

/** @type {(time: number | string, more?: Intl.DateTimeFormatOptions) => string} */
export const clock = (time, more = {}) =>
  new Date(time).toLocaleString([], { timeZone: timeZone(), timeZoneName: "short", hour: "2-digit", minute: "2-digit", hourCycle: "h23", ...more });

/** @type {(time: number | string) => string} */
export const dateAndClock = (time) => clock(time, { year: "numeric", month: "short", day: "numeric" });

/**
 * What a clock in the time zone shows, as 2008-05-17T08:30. Swedish dates are written that way.
 * @param {number | string} time
 */
export const wallTime = (time) => new Date(time).toLocaleString("sv", { timeZone: timeZone() }).replace(" ", "T").slice(0, 16);

/**
 * The reverse, in Unix milliseconds. A second round puts a first guess across a change of clocks right.
 * @param {string | undefined} wall
 */
export function instant(wall) {
  const asIfUtc = Date.parse(`${wall}Z`);
  if (!(asIfUtc >= 0)) return undefined;
  let time = asIfUtc;
  for (let round = 0; round < 2; round++) {
    time += asIfUtc - Date.parse(`${wallTime(time)}Z`);
  }
  return Number.isFinite(time) ? time : undefined;
}

/**
 * @param {Timed} timed
 * @param {number} [start] Unix milliseconds.
 */
export function arrival({ seconds, seconds_low, seconds_high }, start) {
  if (seconds === null) return "";
  const at = start === undefined ? "" : `, at ${clock(start + 1000 * seconds)}`;
  return `in about ${duration(seconds)}${at} (${duration(seconds_low)} to ${duration(seconds_high)}, four times in five)`;
}

/** As 2008-05-17. @type {(time: number | string) => string} */
export const dayOf = (time) => wallTime(time).slice(0, 10);
