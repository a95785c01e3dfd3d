// Vertical scales. Each maps values to heights from 0 to 1, so the chart library never meets 1e308 or 1e-300.

const LARGEST_LINEAR = 1e15; // beyond this a run has blown up, and only a logarithm shows how
const SMALLEST_SPAN = 1e-300;
const MOST_STEPS = 5;

const powerOfTen = (exponent) => (Math.abs(exponent) <= 3 ? String(Number(`1e${exponent}`)) : `1e${exponent}`);
const signedLog = (value) => (Math.abs(value) < 10 ? value / 10 : Math.sign(value) * Math.log10(Math.abs(value)));
const signedPowerOfTen = (place) => (place === 0 ? "0" : (place < 0 ? "-" : "") + powerOfTen(Math.abs(place)));

function extent(values) {
  return values.reduce(([low, high], value) => [Math.min(low, value), Math.max(high, value)], [Infinity, -Infinity]);
}

/** Evenly spaced round numbers, from at most `low` to at least `high`. */
function roundTicks(low, high, smallestStep) {
  const rough = Math.max((high - low) / MOST_STEPS, smallestStep);
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = power * ([1, 2, 5].find((factor) => factor * power >= rough) ?? 10);
  const first = Math.floor(low / step);
  const steps = Math.max(Math.ceil(high / step) - first, 1);
  return Array.from({ length: steps + 1 }, (_, index) => (first + index) * step);
}

function makeScale(note, ticks, label, transform) {
  const height = (place) => (place - ticks[0]) / (ticks.at(-1) - ticks[0]);
  return {
    note,
    ticks: ticks.map(height),
    labels: ticks.map((tick) => label(tick)),
    height: (value) => (Number.isFinite(value) && Number.isFinite(transform(value)) ? height(transform(value)) : null),
  };
}

function decadeScale(note, values, transform, label) {
  const [low, high] = extent(values.map(transform).filter(Number.isFinite));
  return makeScale(note, roundTicks(low, high, 1), label, transform);
}

/** A scale for these finite values, of which there is at least one. */
export function chooseScale(values, { logarithmic, format }) {
  const [low, high] = extent(values);
  const size = Math.max(-low, high);
  const blownUp = size > LARGEST_LINEAR;
  if ((logarithmic && high > 0) || (blownUp && low > 0))
    return decadeScale("log scale", values, Math.log10, powerOfTen);
  if (blownUp) return decadeScale("signed log scale", values, signedLog, signedPowerOfTen);
  // Steps any finer would get equal labels.
  const ticks = size < SMALLEST_SPAN ? [0, 1] : roundTicks(low, high, size / 100);
  return makeScale("", ticks, format, (value) => value);
}
