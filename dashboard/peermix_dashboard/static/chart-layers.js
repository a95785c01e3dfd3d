// What a chart draws beneath its curves: the spread over agents, each agent's path, and events.

import { agentColour } from "./palette.js";
import { colour, font } from "./theme.js";

/** Runs `draw` with functions from places (0 to 1) to the canvas, clipped to the plot but for `headroom` above. */
function within({ ctx, bbox }, headroom, draw) {
  ctx.save();
  ctx.beginPath();
  ctx.rect(bbox.left, bbox.top - headroom, bbox.width, bbox.height + headroom);
  ctx.clip();
  ctx.setLineDash([]);
  const across = (place) => bbox.left + place * bbox.width;
  draw(ctx, across, (place) => bbox.top + (1 - place) * bbox.height);
  ctx.restore();
}

/** Each point has an `x`, and the `y` of the least value, the two quartiles and the largest. */
export function drawSpread(plot, points) {
  within(plot, 0, (ctx, across, up) => {
    ctx.fillStyle = `${colour("curve-0")}22`;
    for (const [lower, upper] of [
      [0, 3],
      [1, 2],
    ]) {
      ctx.beginPath();
      for (const { x, y } of points) ctx.lineTo(across(x), up(y[upper] ?? 0));
      for (const { x, y } of points.toReversed()) ctx.lineTo(across(x), up(y[lower] ?? 0));
      ctx.fill();
    }
  });
}

/** Each path is a list of [x, y]. */
export function drawPaths(plot, paths, faint) {
  within(plot, 0, (ctx, across, up) => {
    ctx.lineWidth = devicePixelRatio;
    ctx.globalAlpha = faint ? 0.25 : paths.length > 24 ? 0.55 : 0.9;
    paths.forEach((path, index) => {
      ctx.strokeStyle = agentColour(index / Math.max(paths.length - 1, 1));
      ctx.beginPath();
      for (const [x, y] of path) if (x !== null && y !== null) ctx.lineTo(across(x), up(y));
      ctx.stroke();
    });
  });
}

/** Each mark has an `x`, a `tone` and a `label`, which is written if those of lower `rank` leave room. */
export function drawMarks(plot, marks) {
  const [unit, { top, left, width, height }] = [devicePixelRatio, plot.bbox];
  within(plot, 16 * unit, (ctx, across) => {
    Object.assign(ctx, { font: font(10 * unit), textAlign: "left", textBaseline: "bottom", lineWidth: unit });
    ctx.setLineDash([3 * unit, 3 * unit]);
    const [drawn, written] = [new Set(), []];
    for (const { x, tone, label } of marks.toSorted((a, b) => a.rank - b.rank)) {
      const at = Math.round(across(x) / unit) * unit + unit / 2;
      if (x < 0 || x > 1 || drawn.has(Math.round(at / (3 * unit)))) continue;
      drawn.add(Math.round(at / (3 * unit)));
      ctx.strokeStyle = ctx.fillStyle = colour(tone);
      ctx.globalAlpha = 0.6;
      ctx.beginPath();
      ctx.moveTo(at, top - 2 * unit);
      ctx.lineTo(at, top + height);
      ctx.stroke();
      const length = ctx.measureText(label).width;
      const start = Math.max(Math.min(at - length / 2, left + width - length), left);
      if (written.some(([from, to]) => start < to && start + length > from)) continue;
      written.push([start - 6 * unit, start + length + 6 * unit]);
      ctx.globalAlpha = 1;
      ctx.fillText(label, start, top - 3 * unit);
    }
  });
}
