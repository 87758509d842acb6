// <bar-chart .bars=…>: a Chart.js chart that lives as long as its element.

import { COLOURS } from "./parts.js";

/** @typedef {{labels: string[], values: number[], measure: string, axis: string}} Bars */

class BarChart extends HTMLElement {
  /** @type {import("chart.js").Chart | null} */
  #chart = null;
  /** @type {Bars | null} */
  #bars = null;

  /** @param {Bars} bars */
  set bars(bars) {
    if (JSON.stringify(bars) === JSON.stringify(this.#bars)) return;
    this.#bars = bars;
    if (this.isConnected) this.connectedCallback();
  }

  connectedCallback() {
    if (!this.#bars) return;
    const { labels, values, measure, axis } = this.#bars;
    const canvas = document.createElement("canvas");
    canvas.role = "img";
    canvas.ariaLabel = `${measure}, by ${axis}. ${labels.map((label, at) => `${label}: ${Math.round(values[at])}`).join(", ")}`;
    this.#chart?.destroy();
    this.replaceChildren(canvas);
    const x = { grid: { display: false }, ticks: { maxRotation: 0 }, title: { display: true, text: axis } };
    const y = { beginAtZero: true, title: { display: true, text: measure } };
    this.#chart = new Chart(canvas, {
      type: "bar",
      data: { labels, datasets: [{ data: values, backgroundColor: COLOURS.blue }] },
      options: { animation: false, maintainAspectRatio: false, plugins: { legend: { display: false } }, scales: { x, y } },
    });
  }

  disconnectedCallback() {
    this.#chart?.destroy();
    this.#chart = null;
  }
}

customElements.define("bar-chart", BarChart);
