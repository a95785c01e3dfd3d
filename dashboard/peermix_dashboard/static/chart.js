// One chart. Its legend reads out the values under the cursor, or else the latest. It draws only while it is in view.

import { drawMarks, drawPaths, drawSpread } from "./chart-layers.js";
import { button, element, setText, syncList } from "./dom.js";
import { formatCount } from "./format.js";
import { COSTS } from "./metrics.js";
import { hasExploded, valueScale } from "./scales.js";
import { firstFrom, nearest } from "./series.js";
import { colour, font } from "./theme.js";
import uPlot from "./vendor/uplot/uPlot.esm.js";

const MARKED_POINTS = 30;
const KEYBOARD_STEPS = 50;
const DASHES = { solid: [], dashed: [6, 4], dotted: [2, 3] };
const inView = (place) => place !== null && place >= 0 && place <= 1;

/** The rows in view that have a value, and one more on either side so that the line reaches the edges. */
function trace(curve, { cost, scale }) {
  const all = curve.rows.filter((row) => Number.isFinite(curve.value(row)) && scale.place(row[cost]) !== null);
  const from = (place) => firstFrom(all, place, (row) => scale.place(row[cost]));
  const rows = all.slice(Math.max(from(0) - 1, 0), from(1 + 1e-9) + 1);
  return { ...curve, rows, xs: rows.map((row) => scale.place(row[cost])), values: rows.map(curve.value) };
}

export class Chart {
  #note = element("span", "detail");
  #logButton = button("log", "toggle", () => this.#toggleLog());
  #legend = element("ul", "legend");
  #area = element("div", "plot");
  #onZoom;
  #plot = null;
  #plotted = "";
  #observers;
  #visible = false;
  #stale = false;
  #logarithmic = null; // until the user chooses
  #content;
  #frame;
  #drawn = null;

  constructor(title, onZoom) {
    this.#onZoom = onZoom;
    const caption = element("figcaption", "", element("h2", "", title), this.#note, this.#legend, this.#logButton);
    this.element = element("figure", "chart card", caption, this.#area);
    this.element.ariaLabel = title;
    this.#logButton.title = "Logarithmic scale";
    Object.assign(this.#area, { tabIndex: 0, role: "img" });
    this.#area.addEventListener("keydown", (event) => this.#moveCursor(event));
    this.#area.addEventListener("blur", () => this.#pointAt(-10));
    this.#area.addEventListener("dblclick", () => onZoom(null));
    this.#observers = [
      new ResizeObserver(([{ contentRect }]) => contentRect.width && this.#plot?.setSize(contentRect)),
      new IntersectionObserver((entries) => {
        this.#visible = entries.at(-1).isIntersecting;
        if (this.#visible && this.#stale) this.#draw();
      }),
    ];
    for (const observer of this.#observers) observer.observe(this.#area);
  }

  /**
   * `content` has a `format`, whether it is `logarithmic` by default, and `curves`, each with a `name`, a `colour`, a
   * `dash`, `rows` and the `value` of a row. It may have functions that give a `spread` and `paths`.
   * `frame` is what all charts share: the `cost` that they run along, its `scale`, and the `marks` of events.
   */
  show(content, frame) {
    [this.#content, this.#frame, this.#stale] = [content, frame, true];
    if (this.#visible) this.#draw();
  }

  destroy() {
    for (const observer of this.#observers) observer.disconnect();
    this.#plot?.destroy();
  }

  #toggleLog() {
    this.#logarithmic = this.#logButton.ariaPressed !== "true";
    this.#draw();
  }

  #draw() {
    const [content, frame] = [this.#content, this.#frame];
    const across = (row) => frame.scale.place(row[frame.cost]);
    const curves = content.curves.map((curve) => trace(curve, frame));
    const spread = (content.spread?.() ?? []).filter(({ row }) => across(row) !== null);
    const paths = content.paths?.() ?? [];
    const bands = spread.filter(({ row }) => inView(across(row))).map((point) => point.values);
    const values = [...curves.flatMap((curve) => curve.values), ...bands.flatMap((band) => band.slice(1))];
    const logarithmic = this.#logarithmic ?? (content.logarithmic || hasExploded(values));
    // Among many agents one is always next to zero, which would flatten a logarithmic curve.
    const least = bands.map((band) => band[0]).filter((value) => !logarithmic || value < 0);
    const scale = valueScale([...values, ...least], logarithmic, content.format);
    this.#stale = false;
    this.#drawn = {
      curves,
      scale,
      frame,
      spread: paths.length ? [] : spread.map(({ row, values }) => ({ x: across(row), y: values.map(scale.place) })),
      paths: paths.map((path) => path.map(({ row, value }) => [across(row), scale.place(value)])),
    };
    this.#logButton.ariaPressed = String(scale.note !== "");
    this.#area.ariaLabel = `${formatCount(curves[0]?.rows.length ?? 0)} points. Arrow keys step through them.`;
    const tables = curves.map(({ xs, values }) => [xs, values.map(scale.place)]);
    this.#plotFor(curves).setData(uPlot.join(tables));
    this.#plot.redraw(false, true); // its own scales never change, so it would keep the old ticks
    this.#readOut();
  }

  #plotFor(curves) {
    const wanted = curves.map((curve) => `${curve.colour} ${curve.dash}`).join();
    if (!this.#plot || wanted !== this.#plotted) {
      this.#plot?.destroy();
      [this.#plot, this.#plotted] = [
        new uPlot(this.#options(curves), [[], ...curves.map(() => [])], this.#area),
        wanted,
      ];
    }
    return this.#plot;
  }

  /** The index of a curve's point that is nearest to the cursor, or null without a cursor. */
  #pointed({ xs }) {
    const left = this.#plot?.cursor.left;
    return left >= 0 && xs.length ? nearest(xs, this.#plot.posToVal(left, "x")) : null;
  }

  #readOut() {
    const { curves, scale, frame } = this.#drawn;
    const pointedRow = curves[0]?.rows[this.#pointed(curves[0])];
    setText(this.#note, pointedRow ? COSTS[frame.cost].at(pointedRow[frame.cost]) : scale.note.replace(/^log.*/, ""));
    syncList(this.#legend, curves, {
      key: (curve) => `${curve.colour} ${curve.dash} ${curve.name}`,
      create: (curve) => element("li", `${curve.colour} ${curve.dash}`, element("span", "", curve.name), element("b")),
      update: (entry, curve) => {
        const value = curve.values.at(this.#pointed(curve) ?? -1);
        setText(entry.lastChild, value === undefined ? "–" : this.#content.format(value));
      },
    });
  }

  #pointAt(left) {
    this.#plot?.setCursor({ left, top: left < 0 ? left : 1 }, true, true);
  }

  #moveCursor(event) {
    const xs = this.#drawn?.curves[0]?.xs ?? [];
    if (!xs.length || event.altKey || event.metaKey) return;
    const last = xs.length - 1;
    const current = this.#pointed({ xs }) ?? last;
    const stride = Math.ceil(last / KEYBOARD_STEPS);
    const target = { ArrowLeft: current - stride, ArrowRight: current + stride, Home: 0, End: last }[event.key];
    if (target === undefined) return;
    event.preventDefault();
    this.#pointAt(Math.max(this.#plot.valToPos(xs[Math.min(Math.max(target, 0), last)], "x"), 0));
  }

  #zoomToSelection(plot) {
    const { left, width } = plot.select;
    plot.setSelect({ left: 0, top: 0, width: 0, height: 0 }, false);
    if (width > 4) this.#onZoom([left, left + width].map((at) => this.#frame.scale.value(plot.posToVal(at, "x"))));
  }

  #options(curves) {
    const axis = (scaleOf) => ({
      font: font(11),
      stroke: () => colour("muted"),
      grid: { stroke: () => colour("grid"), width: 1 },
      ticks: { show: false },
      splits: () => scaleOf().ticks,
      values: () => scaleOf().labels,
    });
    const series = curves.map((curve, index) => ({
      stroke: () => colour(curve.colour),
      width: 1.75,
      dash: DASHES[curve.dash].map((length) => length * devicePixelRatio),
      pxAlign: 0,
      spanGaps: true,
      points: {
        show: () => this.#drawn.curves[index].xs.length <= MARKED_POINTS,
        size: 5,
        fill: () => colour(curve.colour),
      },
    }));
    const nearestPoint = (plot, series, index) => {
      const curve = this.#drawn.curves[series - 1];
      const pointed = curve && this.#pointed(curve);
      return Number.isInteger(pointed) ? plot.valToIdx(curve.xs[pointed]) : index;
    };
    return {
      width: this.#area.clientWidth,
      height: this.#area.clientHeight,
      padding: [18, 20, 0, 0],
      legend: { show: false },
      cursor: {
        y: false,
        drag: { x: true, y: false, setScale: false },
        bind: { dblclick: () => null },
        sync: { key: "costs", filters: { pub: (type) => type === "mousemove" } },
        points: { size: 8 },
        dataIdx: nearestPoint,
      },
      scales: { x: { time: false, range: () => [0, 1] }, y: { range: () => [0, 1] } },
      axes: [
        { ...axis(() => this.#drawn.frame.scale), size: 26, gap: 8, grid: { show: false } },
        { ...axis(() => this.#drawn.scale), size: 58, gap: 8 },
      ],
      series: [{}, ...series],
      hooks: {
        setCursor: [() => this.#readOut()],
        setSelect: [(plot) => plot.root.matches(":hover") && this.#zoomToSelection(plot)],
        drawAxes: [
          (plot) => {
            const { spread, paths, curves, frame } = this.#drawn;
            drawSpread(plot, spread);
            drawPaths(plot, paths, curves.length > 1);
            drawMarks(plot, frame.marks);
          },
        ],
      },
    };
  }
}
