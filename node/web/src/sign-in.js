// The token: asking for it, and giving it up.

import { dropAll, problems } from "./answers.js";
import { token } from "./api.js";
import { html, nothing } from "./lit-html.js";
import { current, redraw } from "./state.js";

/** The view in which the user left the dialog. It does not open there again by itself. */
let declinedIn = "";
/** The view in which it was last opened. */
let offeredIn = "";

const dialog = () => /** @type {HTMLDialogElement} */ (document.getElementById("token"));
const refusal = () => problems().find((problem) => problem.needsToken);

/** @param {string} text */
function useToken(text) {
  token.set(text);
  declinedIn = text ? "" : current().view;
  dropAll();
}

/** @param {SubmitEvent} event */
function submit(event) {
  const form = /** @type {HTMLFormElement} */ (event.target);
  useToken(String(new FormData(form).get("token")));
  form.reset();
}

function decline() {
  declinedIn = current().view;
  dialog().querySelector("form")?.reset();
  dialog().close();
  redraw();
}

/** Opens the dialog, which then stays until the user leaves it or the view. */
export function offerSignIn() {
  offeredIn = current().view;
  dialog().showModal();
}

export function signInButton() {
  if (refusal()) return html`<button @click=${offerSignIn}>Sign in</button>`;
  return token.get() ? html`<button @click=${() => useToken("")}>Sign out</button>` : nothing;
}

export function signInDialog() {
  const refused = token.get() && refusal();
  const reason = refused ? `The last one was refused. ${refused.message}.` : "Ask whoever runs the cluster for a token.";
  return html`
    <dialog id="token" aria-labelledby="token-title" @cancel=${decline}>
      <form method="dialog" @submit=${submit}>
        <h2 id="token-title">This cluster asks who you are</h2>
        <p>${reason}</p>
        <div class="controls">
          <label><span>Token</span><input name="token" type="password" autocomplete="off" required /></label>
          <button>Continue</button>
          <button type="button" @click=${decline}>Not now</button>
        </div>
      </form>
    </dialog>`;
}

/** To be called after each drawing. */
export function askIfRefused() {
  if (dialog().open && offeredIn !== current().view) dialog().close();
  if (refusal() && declinedIn !== current().view && !dialog().open) offerSignIn();
}
