// All that the page knows from the node. A view says, each time it is drawn, which answers it needs. Those are kept
// fresh and tried again after a failure. One that is no longer needed, or whose question has changed, is dropped, so a
// late reply can never be shown under a newer choice.

import { Problem } from "./api.js";
import { redraw } from "./state.js";

const RETRY_SECONDS = 1.5;

/**
 * A stream calls `publish` with each new value, and never returns.
 * @template T
 * @typedef {(signal: AbortSignal, publish: (value: T) => void) => Promise<T>} Load
 */

/** @template T */
export class Answer {
  /** @type {T | undefined} */
  value = undefined;
  /** When the value came, in Unix milliseconds. */
  time = 0;
  /** Why the last try failed. @type {Problem | null} */
  problem = null;
  isNeeded = true;
  stop = new AbortController();

  /** @param {string} question */
  constructor(question) {
    this.question = question;
  }

  /** @param {T} value */
  publish(value) {
    this.value = value;
    this.time = Date.now();
    this.problem = null;
    redraw();
  }

  /** @param {Problem} problem */
  fail(problem) {
    this.problem = problem;
    if (!problem.isTrouble) this.value = undefined;
    redraw();
  }

  /**
   * @param {Load<T>} load
   * @param {number} seconds
   */
  async keepFresh(load, seconds) {
    const { signal } = this.stop;
    while (!signal.aborted) {
      try {
        this.publish(await load(signal, (value) => this.publish(value)));
      } catch (error) {
        if (!(error instanceof Problem)) throw error;
        this.fail(error);
      }
      if (!this.problem && seconds === Infinity) return;
      await new Promise((resolve) => setTimeout(resolve, 1000 * (this.problem ? RETRY_SECONDS : seconds)));
    }
  }
}

/** @type {Map<string, Answer<any>>} */
const answers = new Map();

/**
 * @template T
 * @param {string} name
 * @param {unknown} question All that `load` depends on.
 * @param {number} seconds From one answer to asking again.
 * @param {Load<T>} load
 * @returns {Answer<T>}
 */
export function need(name, question, seconds, load) {
  const text = JSON.stringify(question);
  let answer = answers.get(name);
  if (answer?.question !== text) {
    answer?.stop.abort();
    answer = new Answer(text);
    answers.set(name, answer);
    void answer.keepFresh(load, seconds);
  }
  answer.isNeeded = true;
  return answer;
}

/** To be called after each drawing. */
export function dropUnneeded() {
  for (const [name, answer] of answers) {
    if (!answer.isNeeded) {
      answer.stop.abort();
      answers.delete(name);
    }
    answer.isNeeded = false;
  }
}

export function dropAll() {
  answers.forEach((answer) => answer.stop.abort());
  answers.clear();
  redraw();
}

export const problems = () => [...answers.values()].flatMap((answer) => answer.problem ?? []);

/**
 * Whether a value may no longer hold: its own question fails, or the node fails the simplest one.
 * @param {Answer<any>} answer
 */
export const isOld = (answer) => Boolean(answer.problem?.isTrouble || answers.get("settings")?.problem?.isTrouble);
