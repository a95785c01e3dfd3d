// One chart of metrics against rounds. Its legend reads out the values under the cursor, or else the latest.

import { element, setText } from "./dom.js";
import { formatCount } from "./format.js";
import { chooseScale } from "./scales.js";
import uPlot from "./vendor/uplot/uPlot.esm.js";

const MARKED_POINTS = 40;
const KEYBOARD_STEPS = 50;
const DASHES = [[], [6, 4], [2, 3]];
const ROUND_STEPS = Array.from({ length: 12 }, (_, power) => [1, 2, 5].map((factor) => factor * 10 ** power)).flat();

const colour = (name) => getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();

const hasFewPoints = (plot, series) => plot.data[series].filter(Number.isFinite).length <= MARKED_POINTS;

function fade(plot) {
  const { top = 0, height = 0 } = plot.bbox;
  const gradient = plot.ctx.createLinearGradient(0, top, 0, top + height);
  gradient.addColorStop(0, `${colour("curve-0")}30`);
  gradient.addColorStop(1, `${colour("curve-0")}00`);
  return gradient;
}

export class Chart {
  #definition;
  #note = element("span", "detail");
  #area = element("div", "plot");
  #placeholder = element("p", "placeholder");
  #legend;
  #plot;
  #rows = [];
  #lastRound = 1;
  #scale = { note: "", ticks: [], labels: [], height: () => null };

  /** `curves` maps a row's key to its name in the legend. */
  constructor(definition) {
    this.#definition = definition;
    this.keys = Object.keys(definition.curves);
    this.#legend = Object.values(definition.curves).map((name, index) =>
      element("li", `curve-${index}`, element("span", "", name), element("b")),
    );
    const caption = element("figcaption", "", element("h2", "", definition.title), this.#note);
    caption.append(element("ul", "legend", ...this.#legend));
    this.element = element("figure", "chart card", caption, this.#area);
    this.element.ariaLabel = definition.title;

    this.#plot = new uPlot(this.#options(), [[], ...this.keys.map(() => [])], this.#area);
    this.#area.append(this.#placeholder);
    this.#area.tabIndex = 0;
    this.#area.role = "img";
    this.#area.addEventListener("keydown", (event) => this.#moveCursor(event));
    this.#area.addEventListener("blur", () => this.#plot.setCursor({ left: -10, top: -10 }));
    new ResizeObserver(([{ contentRect }]) => contentRect.width && this.#plot.setSize(contentRect)).observe(this.#area);
    matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => this.#plot.redraw());
  }

  show(rows, emptyMessage) {
    this.#rows = rows.filter((row) => this.keys.some((key) => Number.isFinite(row[key])));
    this.#lastRound = rows.at(-1)?.round || 1;
    const columns = this.keys.map((key) => this.#rows.map((row) => row[key]));
    const values = columns.flat().filter(Number.isFinite);
    if (values.length) this.#scale = chooseScale(values, this.#definition);
    const heights = columns.map((column) => column.map(this.#scale.height));
    this.#plot.setData([this.#rows.map((row) => row.round), ...heights]);
    this.element.classList.toggle("empty", values.length === 0);
    this.#area.ariaLabel = `${formatCount(this.#rows.length)} points. Arrow keys step through them.`;
    setText(this.#placeholder, emptyMessage);
    this.#readOut();
  }

  #readOut() {
    const pointedRow = this.#rows[this.#plot?.cursor.idx];
    const scaleNote = this.#rows.length ? this.#scale.note : "";
    setText(this.#note, pointedRow ? `round ${formatCount(pointedRow.round)}` : scaleNote);
    this.keys.forEach((key, index) => {
      const latestRow = this.#rows.findLast((row) => Number.isFinite(row[key]));
      const value = (pointedRow ?? latestRow)?.[key];
      this.#legend[index].hidden = !latestRow;
      setText(this.#legend[index].lastChild, Number.isFinite(value) ? this.#definition.format(value) : "–");
    });
  }

  #moveCursor(event) {
    const last = this.#rows.length - 1;
    const current = this.#plot.cursor.idx ?? last;
    const stride = Math.ceil(last / KEYBOARD_STEPS);
    const target = { ArrowLeft: current - stride, ArrowRight: current + stride, Home: 0, End: last }[event.key];
    if (target === undefined || last < 0 || event.altKey || event.metaKey) return;
    event.preventDefault();
    const { round } = this.#rows[Math.min(Math.max(target, 0), last)];
    this.#plot.setCursor({ left: this.#plot.valToPos(round, "x"), top: 1 });
  }

  #options() {
    const axis = {
      font: `11px ${getComputedStyle(document.body).fontFamily}`,
      stroke: () => colour("muted"),
      grid: { stroke: () => colour("grid"), width: 1 },
      ticks: { show: false },
    };
    const curves = this.keys.map((_, index) => ({
      stroke: () => colour(`curve-${index}`),
      fill: this.keys.length === 1 ? fade : undefined,
      width: 1.75,
      dash: DASHES[index].map((length) => length * devicePixelRatio),
      pxAlign: 0,
      spanGaps: true,
      points: { show: hasFewPoints, size: 5, fill: () => colour(`curve-${index}`) },
    }));
    return {
      width: 400,
      height: 200,
      padding: [10, 24, 0, 0],
      legend: { show: false },
      cursor: { y: false, drag: { x: false, y: false }, sync: { key: "rounds" }, points: { size: 8 } },
      scales: { x: { time: false, range: () => [0, this.#lastRound] }, y: { range: () => [0, 1] } },
      axes: [
        {
          ...axis,
          size: 30,
          gap: 11,
          space: 70,
          incrs: ROUND_STEPS,
          grid: { show: false },
          values: (_, at) => at.map(formatCount),
        },
        { ...axis, size: 62, gap: 8, splits: () => this.#scale.ticks, values: () => this.#scale.labels },
      ],
      series: [{}, ...curves],
      hooks: { setCursor: [() => this.#readOut()] },
    };
  }
}
