// Every request to the node. Each has a deadline, and fails as a Problem.

const USUAL_SECONDS = 6;

/** @type {Record<number, string>} */
const TROUBLES = { 429: "The node is busy", 502: "The node cannot be reached", 504: "The node does not answer" };

/** By code. The node's own words for these are meant for a command line. @type {Record<string, string>} */
const PLAIN_WORDS = {
  no_roads: "This cluster has no road map yet",
  no_route: "No legal route leads there",
  off_map: "That place is too far from any road",
  forbidden: "This token may not do that",
};

export class Problem extends Error {
  /**
   * @param {number} status Zero where no answer came.
   * @param {string} code
   * @param {string} detail
   */
  constructor(status, code, detail) {
    super(detail);
    this.code = code;
    this.needsToken = code === "unauthorized" || code === "forbidden";
    /** Whether the node is in trouble, and the request was not at fault. */
    this.isTrouble = status === 0 || status === 408 || status === 429 || status >= 500;
  }
}

export const token = {
  get: () => sessionStorage.getItem("token") ?? "",
  /** @param {string} text */
  set: (text) => sessionStorage.setItem("token", text.replace(/[^!-~]/g, "")),
};

/**
 * @typedef {object} Asked
 * @property {AbortSignal} signal
 * @property {Record<string, string | number | boolean | undefined>} [query]
 * @property {object} [body] Makes it a POST.
 * @property {string} [method] In place of GET or POST.
 * @property {number} [seconds] How long the node may be silent.
 */

/** @param {Response} response */
async function problemOf(response) {
  // A proxy's error is no problem document.
  const { code = "", detail = `The node answered ${response.status}` } = await response.json().catch(() => ({}));
  const [cause] = detail.split(/;[^;]*(?:`|--)/);
  return new Problem(response.status, code, TROUBLES[response.status] ?? PLAIN_WORDS[code] ?? cause[0].toUpperCase() + cause.slice(1));
}

/**
 * @template T
 * @param {string} path
 * @param {Asked} asked
 * @param {(response: Response, onProgress: () => void) => Promise<T>} read
 */
async function request(path, { signal, query = {}, body, method = body ? "POST" : "GET", seconds = USUAL_SECONDS }, read) {
  const given = Object.entries(query).filter(([, value]) => value !== undefined);
  const search = new URLSearchParams(given.map(([name, value]) => [name, String(value)]));
  const headers = new Headers(token.get() ? { Authorization: `Bearer ${token.get()}` } : {});
  const silence = new AbortController();
  let timer = 0;
  const onProgress = () => {
    clearTimeout(timer);
    timer = setTimeout(() => silence.abort(), 1000 * seconds);
  };
  onProgress();
  try {
    const how = { headers, method, body: JSON.stringify(body), signal: AbortSignal.any([signal, silence.signal]) };
    const response = await fetch(`v1/${path}?${search}`, how);
    if (!response.ok) throw await problemOf(response);
    return await read(response, onProgress);
  } catch (error) {
    if (error instanceof Problem) throw error;
    throw new Problem(0, "", silence.signal.aborted ? "The node does not answer" : "The connection to the node is lost");
  } finally {
    clearTimeout(timer);
  }
}

/** @type {(path: string, asked: Asked) => Promise<any>} */
export const ask = (path, asked) => request(path, asked, async (response) => (response.status === 204 ? null : response.json()));

/**
 * Gives null where the node has no answer to this, as for a place that no road leads to.
 * @type {(path: string, asked: Asked) => Promise<any>}
 */
export const askIfPossible = (path, asked) =>
  ask(path, asked).catch((/** @type {Problem} */ problem) => {
    if (problem.isTrouble || problem.needsToken) throw problem;
    return null;
  });

/**
 * Hands over server-sent events as they come, and fails when they end. EventSource cannot send a token in a header.
 * @param {string} path
 * @param {AbortSignal} signal
 * @param {(events: {name: string, data: any}[]) => void} take
 * @returns {Promise<never>}
 */
export function listen(path, signal, take) {
  return request(path, { signal }, async (response, onProgress) => {
    const reader = /** @type {ReadableStream} */ (response.body).pipeThrough(new TextDecoderStream()).getReader();
    let unfinished = "";
    for (;;) {
      const { value, done } = await reader.read();
      if (done) throw new Error("the stream ended");
      onProgress();
      const blocks = (unfinished + value).split("\n\n");
      unfinished = blocks.pop() ?? "";
      const events = [];
      for (const block of blocks) {
        const [, name = "message", data] = /^(?:event: (\w+)\n)?data: (.*)/.exec(block) ?? [];
        if (data) events.push({ name, data: JSON.parse(data) });
      }
      take(events);
    }
  });
}
