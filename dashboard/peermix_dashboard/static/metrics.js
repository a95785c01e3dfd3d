// How metrics are named, written and grouped. Any number in a row is one, whether or not it is listed here.

import { formatBytes, formatCount, formatDuration, formatNumber, formatPercent, formatShortCount } from "./format.js";

/** What a run spends, and so what a curve may run along. */
export const COSTS = {
  round: { title: "Rounds", tick: formatShortCount, at: (round) => `round ${formatCount(round)}`, step: 1 },
  seconds: { title: "Seconds", tick: (seconds) => `${formatNumber(seconds, 6)} s`, at: formatDuration, step: 1e-4 },
  bytes_sent: { title: "Bytes", tick: formatBytes, at: formatBytes, step: 1 },
};

const VARIANTS = { worst_: "worst", average_model_: "average model", ensemble_: "ensemble" };

const KNOWN = new Map(
  Object.entries({
    loss: { title: "Loss" },
    consensus: { title: "Consensus distance", short: "Consensus", logarithmic: true },
    accuracy: { title: "Accuracy", format: formatPercent },
    balanced_accuracy: { title: "Balanced accuracy", format: formatPercent },
    auc: { title: "AUC" },
    rmse: { title: "RMSE" },
    mae: { title: "MAE" },
    r2: { title: "R²" },
    position: { title: "Position" },
    sd: { title: "Solution distance" },
    od: { title: "Objective distance", logarithmic: true },
    rms: { title: "RMS distance", logarithmic: true },
    gap: { title: "Largest gap", logarithmic: true },
    disagreement: { title: "Disagreement" },
    visibility: { title: "Visibility", format: formatPercent },
    critical_distance: { title: "Critical distance", logarithmic: true },
    bytes_sent: { title: "Bytes sent", format: formatBytes },
    seconds: { title: "Time", format: formatDuration },
  }),
);
const ORDER = [...KNOWN.keys()];

/** `worst_accuracy` has the family `accuracy` and the variant "worst". */
export function metric(key) {
  const prefix = Object.keys(VARIANTS).find((each) => key.startsWith(each)) ?? "";
  const family = key.slice(prefix.length);
  const title = family.charAt(0).toUpperCase() + family.slice(1).replaceAll("_", " ");
  return { key, family, variant: VARIANTS[prefix], title, format: formatNumber, ...KNOWN.get(family) };
}

export const fullTitle = ({ title, variant }) => (variant ? `${title}, ${variant}` : title);

/** The metrics that ever have a value: known ones, then others, then bytes and time. */
export function metricsIn(rows) {
  const keys = new Set();
  for (const row of rows) for (const key in row) if (Number.isFinite(row[key])) keys.add(key);
  keys.delete("round");
  const place = ({ family }) => (KNOWN.has(family) ? ORDER.indexOf(family) : ORDER.indexOf("bytes_sent") - 0.5);
  const byVariant = (a, b) => Boolean(a.variant) - Boolean(b.variant);
  return [...keys]
    .map(metric)
    .sort((a, b) => place(a) - place(b) || a.family.localeCompare(b.family) || byVariant(a, b));
}

export const lastRowWith = (rows, key) => rows.findLast((row) => Number.isFinite(row[key]));
