// Scales. Each maps values to places from 0 to 1, so the chart library never meets 1e308 or 1e-300.

import { extent } from "./series.js";

const LARGEST_LINEAR = 1e15; // beyond this a run has blown up, and only a logarithm shows how
const SMALLEST_SPAN = 1e-300;
const MOST_STEPS = 5;
const EXPLOSION = 1000; // times the first value

const identity = (value) => value;
const powerOfTen = (exponent) => (Math.abs(exponent) <= 3 ? String(Number(`1e${exponent}`)) : `1e${exponent}`);
const signedLog = (value) => (Math.abs(value) < 10 ? value / 10 : Math.sign(value) * Math.log10(Math.abs(value)));
const signedPowerOfTen = (place) => (place === 0 ? "0" : (place < 0 ? "-" : "") + powerOfTen(Math.abs(place)));

/** Evenly spaced round numbers, from at most `low` to at least `high`. */
function roundTicks(low, high, smallestStep) {
  const rough = Math.max((high - low) / MOST_STEPS, smallestStep);
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = power * ([1, 2, 5].find((factor) => factor * power >= rough) ?? 10);
  const first = Math.floor(low / step);
  const steps = Math.max(Math.ceil(high / step) - first, 1);
  return Array.from({ length: steps + 1 }, (_, index) => (first + index) * step);
}

function makeScale(note, ticks, label, transform, [low, high] = [ticks[0], ticks.at(-1)]) {
  const along = (transformed) => (transformed - low) / (high - low);
  const shown = ticks.filter((tick) => along(tick) > -1e-9 && along(tick) < 1 + 1e-9);
  return {
    note,
    ticks: shown.map(along),
    labels: shown.map((tick) => label(tick)),
    place: (value) => (Number.isFinite(value) && Number.isFinite(transform(value)) ? along(transform(value)) : null),
  };
}

function decadeScale(note, values, transform, label) {
  const [low, high] = extent(values.map(transform));
  const ends = [Math.floor(low), Math.max(Math.ceil(high), Math.floor(low) + 1)];
  return makeScale(note, roundTicks(low, high, 1), label, transform, ends);
}

function linearScale(low, high, format) {
  const size = Math.max(-low, high);
  // Steps any finer would get equal labels.
  return makeScale("", size < SMALLEST_SPAN ? [0, 1] : roundTicks(low, high, size / 500), format, identity);
}

/** Whether a curve has grown so far beyond its start that a linear scale would show only that. */
export function hasExploded(values) {
  const [low, high] = extent(values);
  const start = Math.max(Math.abs(values.find((value) => value) ?? 0), 1);
  return Math.max(-low, high) > EXPLOSION * start;
}

/** A vertical scale for these values. */
export function valueScale(values, logarithmic, format) {
  const [low, high] = extent(values);
  if (low > high) return makeScale("", [0, 1], () => "", identity);
  const needsLog = Math.max(-low, high) > LARGEST_LINEAR;
  if ((logarithmic || needsLog) && low < 0) return decadeScale("signed log scale", values, signedLog, signedPowerOfTen);
  if (!(logarithmic || needsLog) || high === 0) return linearScale(low, high, format);
  const smallest = extent(values.filter((value) => value > 0))[0];
  if (high > 10 * smallest) return decadeScale("log scale", values, Math.log10, powerOfTen);
  // Within one decade, powers of ten would leave the curve flat.
  const ticks = roundTicks(smallest, high, high / 500).map((tick) => Math.log10(tick > 0 ? tick : smallest));
  return makeScale("log scale", ticks, (exponent) => format(10 ** exponent), Math.log10);
}

/** A horizontal scale that ends exactly at these costs. `value` is the inverse of `place`. */
export function costScale([low, high], logarithmic, { tick, step }) {
  const [transform, inverse] = logarithmic ? [Math.log10, (exponent) => 10 ** exponent] : [identity, identity];
  const ends = [transform(low), transform(Math.max(high, low + step))];
  const ticks = roundTicks(...ends, logarithmic ? 1 : step);
  const scale = makeScale("", ticks, (each) => tick(inverse(each)), transform, ends);
  return { ...scale, value: (place) => inverse(ends[0] + place * (ends[1] - ends[0])) };
}
