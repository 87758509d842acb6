// Draws the view that the address names, whenever a choice or an answer has changed.

import { dropUnneeded, need, problems } from "./answers.js";
import { ask, askIfPossible } from "./api.js";
import { cluster } from "./cluster.js";
import { fleet } from "./fleet.js";
import { keepingFocus } from "./focus.js";
import { html, nothing, render } from "./lit-html.js";
import { Atlas } from "./map.js";
import { predict } from "./predict.js";
import { askIfRefused, signInButton, signInDialog } from "./sign-in.js";
import { VIEWS, addressOf, current, drawWith, rememberView } from "./state.js";
import { trends } from "./trends.js";
import { followCluster } from "./words.js";

/**
 * @typedef {object} Stage
 * @property {Record<string, string | undefined>} choices
 * @property {Atlas} atlas
 * @property {import("./answers.js").Answer<import("./map.js").Roads | null>} roads
 */

/** @type {Record<string, (stage: Stage) => import("./map.js").Scene>} */
const SCENES = { predict, fleet, trends, cluster };
/** The simplest question is asked this often, so that a node that hangs is noticed in any view. */
const PULSE_SECONDS = 2;

const element = (/** @type {string} */ selector) => /** @type {HTMLElement} */ (document.querySelector(selector));
const atlas = new Atlas();

/** @type {(view: string, trouble: Error | undefined) => unknown} */
function header(view, trouble) {
  const tab = (/** @type {string} */ name) =>
    html`<a href=${addressOf(name)} aria-current=${name === view ? "page" : nothing}>${name[0].toUpperCase() + name.slice(1)}</a>`;
  const notice = trouble && `${trouble.message}. Trying again…`;
  return html`
    <header><h1>wayahead</h1><nav>${VIEWS.map(tab)}</nav>${signInButton()}</header>
    <p id="notice" role="alert" ?hidden=${!notice}>${notice}</p>
    ${signInDialog()}`;
}

function draw() {
  const { view, choices } = current();
  const settings = need("settings", null, PULSE_SECONDS, (signal) => ask("page", { signal }));
  followCluster(settings.value);
  const main = element("main");
  main.dataset.view = view;
  const hasMap = view !== "cluster";
  const roads = need("roads", hasMap, hasMap ? 5 : Infinity, async (signal) => (hasMap ? askIfPossible("roads", { signal }) : null));
  const scene = SCENES[view]({ choices, atlas, roads });
  if (hasMap) atlas.show(scene, roads.value, settings.value?.tile_url);
  dropUnneeded();
  rememberView();
  const trouble = problems().find((problem) => problem.isTrouble);
  main.classList.toggle("in-trouble", Boolean(trouble));
  keepingFocus(() => {
    render(header(view, trouble), element("#top"));
    render(scene.panel, element("#panel"));
  });
  askIfRefused();
}

element("#no-libraries").remove();
drawWith(draw);
