// Requests to the node, the token, and what the page says when either fails.

import { byId } from "./dom.js";

export class Problem extends Error {
  /** @param {{code: string, detail: string}} problem */
  constructor({ code, detail }) {
    super(detail);
    this.code = code;
  }
}

const LOST = "The connection to the node is lost. Trying again…";

/** @param {string} text */
export function notify(text) {
  Object.assign(byId("notice"), { textContent: text, hidden: !text });
}

/** @type {Promise<void> | null} */
let asking = null;

/** @param {string} reason */
function askForToken(reason) {
  const dialog = /** @type {HTMLDialogElement} */ (byId("token"));
  asking ??= new Promise((resolve) => {
    byId("token-reason").textContent = sessionStorage.token ? `The last one was refused: ${reason}.` : "Use the read token from its config.";
    dialog.onclose = () => {
      sessionStorage.token = /** @type {HTMLInputElement} */ (byId("token-text")).value.replace(/[^!-~]/g, "");
      asking = null;
      resolve();
    };
    dialog.showModal();
  });
  return asking;
}

/** @type {(seconds: number) => Promise<void>} */
export const pause = (seconds) => new Promise((resolve) => setTimeout(resolve, 1000 * seconds));

/**
 * Waits out a lost connection, and asks for a token where one is needed.
 * @param {string} path
 * @param {Record<string, string | number | boolean>} query
 * @param {AbortSignal} [signal]
 * @returns {Promise<Response>}
 */
export async function request(path, query = {}, signal) {
  const search = new URLSearchParams(Object.entries(query).map(([name, value]) => [name, String(value)]));
  for (;;) {
    const headers = new Headers(sessionStorage.token ? { Authorization: `Bearer ${sessionStorage.token}` } : {});
    const response = await fetch(`v1/${path}?${search}`, { headers, signal }).catch(() => null);
    signal?.throwIfAborted();
    if (!response || response.status === 502) {
      notify(LOST);
      await pause(1);
      continue;
    }
    if (byId("notice").textContent === LOST) notify("");
    if (response.ok) return response;
    const problem = new Problem(await response.json());
    if (problem.code !== "unauthorized" && problem.code !== "forbidden") throw problem;
    await askForToken(problem.message);
  }
}

/** @type {(...given: Parameters<typeof request>) => Promise<any>} */
export const get = async (...given) => (await request(...given)).json();

/**
 * Calls `take` with each server-sent event until the stream ends. EventSource cannot send a token in a header.
 * @param {Response} response
 * @param {(name: string, data: any) => void} take
 */
export async function readEvents(response, take) {
  const reader = /** @type {ReadableStream} */ (response.body).pipeThrough(new TextDecoderStream()).getReader();
  for (let rest = ""; ; ) {
    const { value } = await reader.read().catch(() => ({ value: undefined }));
    if (value === undefined) return;
    const events = (rest + value).split("\n\n");
    rest = events.pop() ?? "";
    for (const event of events) {
      const [, name, data] = /^(?:event: (\w+)\n)?data: (.*)$/s.exec(event) ?? [];
      if (data) take(name ?? "message", JSON.parse(data));
    }
  }
}
