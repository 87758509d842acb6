// The user's choices. They live in the address, so a reload or a shared link shows the same.

export const VIEWS = ["predict", "fleet", "trends", "cluster"];

/** @type {() => void} */
let draw = () => {};
let isDrawDue = false;

/** Has the page drawn again, once for any number of changes. */
export function redraw() {
  if (isDrawDue) return;
  isDrawDue = true;
  setTimeout(() => {
    isDrawDue = false;
    draw();
  });
}

/** @param {() => void} drawPage */
export function drawWith(drawPage) {
  draw = drawPage;
  addEventListener("hashchange", redraw);
  draw();
}

/** @returns {{view: string, choices: Record<string, string | undefined>}} */
export function current() {
  const [name, ...query] = location.hash.slice(1).split("?");
  return { view: VIEWS.includes(name) ? name : VIEWS[0], choices: Object.fromEntries(new URLSearchParams(query.join("?"))) };
}

/** @type {(view: string, choices: Record<string, string | undefined>) => string} */
export function addressIn(view, choices) {
  const query = new URLSearchParams();
  for (const [name, value] of Object.entries(choices)) {
    if (value) query.set(name, value);
  }
  const readable = query.toString().replace(/%2C|%3A|%3B|%2F/g, decodeURIComponent);
  return readable ? `#${view}?${readable}` : `#${view}`;
}

/**
 * An empty value takes a choice back.
 * @param {Record<string, string>} changes
 */
export function choose(changes) {
  const { view, choices } = current();
  history.replaceState(null, "", addressIn(view, { ...choices, ...changes }));
  redraw();
}

export function rememberView() {
  const { view, choices } = current();
  sessionStorage.setItem(`view ${view}`, JSON.stringify(choices));
}

/**
 * A view as it was left, in the time zone that is chosen now.
 * @param {string} view
 */
export function addressOf(view) {
  const left = JSON.parse(sessionStorage.getItem(`view ${view}`) ?? "{}");
  return addressIn(view, { ...left, tz: current().choices.tz ?? left.tz });
}

/** @type {(spot: Spot) => string} */
export const spotToText = ({ lat, lon }) => `${lat.toFixed(6)},${lon.toFixed(6)}`;

/** @type {(text: string | undefined) => Spot | null} */
export function spotFromText(text) {
  const [lat, lon] = (text ?? "").split(",").map(Number);
  return Math.abs(lat) <= 90 && Math.abs(lon) <= 180 ? { lat, lon } : null;
}
