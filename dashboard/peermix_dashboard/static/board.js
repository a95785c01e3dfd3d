// A grid of charts that share a horizontal axis, with the controls of that axis.

import { Chart } from "./chart.js";
import { button, element, showChoices, syncList } from "./dom.js";
import { COSTS } from "./metrics.js";
import { costScale } from "./scales.js";
import { costAt, extent, firstFrom } from "./series.js";

const COST_TITLES = Object.fromEntries(Object.entries(COSTS).map(([cost, { title }]) => [cost, title]));

export class Board {
  #grid;
  #charts = new Map();
  #costs = element("div", "choices");
  #logButton = button("log", "toggle", () => this.#changeAxis(this.#cost, !this.#logarithmic));
  #wholeButton = button("Reset zoom", "toggle", () => this.#zoomTo(null));
  #cost = "round";
  #logarithmic = false;
  #zoom = null;
  #shown = { feeds: [], contents: [], events: [] };

  constructor(grid, toolbar) {
    this.#grid = grid;
    Object.assign(this.#costs, { role: "group", ariaLabel: "Horizontal axis" });
    this.#logButton.ariaLabel = this.#logButton.title = "Logarithmic horizontal axis";
    toolbar.append(this.#wholeButton, this.#costs, this.#logButton);
  }

  /** Each of `contents` has a `key`, a `title`, and what `Chart.show` takes. `events` are the first feed's. */
  show(feeds, contents, events = []) {
    if (feeds.length !== this.#shown.feeds.length || feeds.some((feed, index) => feed !== this.#shown.feeds[index])) {
      if (this.#zoom) for (const feed of this.#shown.feeds) feed.zoom();
      this.#zoom = null;
    }
    this.#shown = { feeds, contents, events };
    this.#draw();
  }

  #changeAxis(cost, logarithmic) {
    [this.#cost, this.#logarithmic] = [cost, logarithmic];
    this.#zoomTo(null);
  }

  #zoomTo(costs) {
    this.#zoom = costs;
    for (const feed of this.#shown.feeds) {
      const rows = feed.rows;
      const [first, last] = costs?.map((cost) => firstFrom(rows, cost, (row) => row[this.#cost])) ?? [];
      if (costs && rows.length) feed.zoom(rows[Math.max(first - 1, 0)].round, (rows[last] ?? rows.at(-1)).round);
      else feed.zoom();
    }
    this.#draw();
  }

  #frame() {
    const [cost, { feeds, events }] = [this.#cost, this.#shown];
    const [least, most] = extent(feeds.flatMap((feed) => feed.rows.map((row) => row[cost] || null)));
    const whole = least > most ? [Number(this.#logarithmic), 1] : [this.#logarithmic ? least : 0, most];
    const scale = costScale(this.#zoom ?? whole, this.#logarithmic, COSTS[cost]);
    const rows = feeds[0]?.rows ?? [];
    const marks = events.map((event) => ({ ...event, x: scale.place(costAt(rows, event.round, cost)) }));
    return { cost, scale, marks: marks.filter((mark) => mark.x !== null) };
  }

  #draw() {
    const frame = this.#frame();
    const contents = this.#shown.contents.filter((content) => content.key !== this.#cost);
    showChoices(this.#costs, COST_TITLES, this.#cost, (cost) => this.#changeAxis(cost, this.#logarithmic));
    this.#logButton.ariaPressed = String(this.#logarithmic);
    this.#wholeButton.hidden = !this.#zoom;
    for (const [key, chart] of this.#charts) {
      if (contents.some((content) => content.key === key)) continue;
      chart.destroy();
      this.#charts.delete(key);
    }
    syncList(this.#grid, contents, {
      key: (content) => content.key,
      create: ({ key, title }) => this.#charts.set(key, new Chart(title, (to) => this.#zoomTo(to))).get(key).element,
      update: (_, content) => this.#charts.get(content.key).show(content, frame),
    });
  }
}
