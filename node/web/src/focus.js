// Where the keyboard's focus is after the page has been drawn again.

/** The id of what the user's last action has asked to see. */
let wanted = "";
/** @type {Map<string, string[]>} */
const orders = new Map();

const panel = () => /** @type {HTMLElement} */ (document.getElementById("panel"));

/**
 * Scrolls an element into sight once it is drawn. It takes the focus too, unless that is on the map.
 * @param {string} id
 */
export function reveal(id) {
  wanted = id;
}

/**
 * If the drawing removes what has the focus, that goes to the panel, and not back to the top of the page.
 * @param {() => void} draw
 */
export function keepingFocus(draw) {
  const before = document.activeElement;
  draw();
  const target = document.getElementById(wanted);
  if (target) {
    wanted = "";
    if (before?.id !== "map") target.focus({ preventScroll: true });
    (target.closest(".card") ?? target).scrollIntoView({ block: "start" });
  } else if (before && !before.isConnected) {
    panel().focus({ preventScroll: true });
  }
}

/**
 * The vehicles of a list as they are now. While the focus is in the element of that id, the list keeps its members and their order.
 * @template {Vehicle} T
 * @param {string} id
 * @param {T[]} vehicles
 * @param {(name: string) => T | undefined} find
 */
export function steady(id, vehicles, find) {
  const held = document.getElementById(id)?.contains(document.activeElement) && orders.get(id);
  if (held) return held.flatMap((name) => find(name) ?? []);
  orders.set(id, vehicles.map(({ vehicle }) => vehicle));
  return vehicles;
}
