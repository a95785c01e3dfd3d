// Reading the rows that hold each agent's own numbers.

import { firstFrom } from "./series.js";

const MOST_PATHS = 48;
const quartilesByRow = new WeakMap();

/** Undefined where the agent was corrupt or absent. */
export function valueOf(row, key, agent) {
  const index = firstFrom(row.agents, agent, Number);
  return row.agents[index] === agent ? row.values[key]?.[index] : undefined;
}

/** The least value, the two quartiles and the largest. */
export function quartiles(row, key) {
  if (!quartilesByRow.has(row)) quartilesByRow.set(row, new Map());
  const known = quartilesByRow.get(row);
  if (!known.has(key)) {
    const sorted = new Float64Array(row.values[key].filter(Number.isFinite)).sort();
    known.set(
      key,
      sorted.length ? [0, 0.25, 0.75, 1].map((share) => sorted[Math.round(share * (sorted.length - 1))]) : [],
    );
  }
  return known.get(key);
}

export const rowsWith = (rows, key) => rows.filter((row) => Object.hasOwn(row.values, key));

export const spreadOf = (rows, key) =>
  rowsWith(rows, key)
    .map((row) => ({ row, values: quartiles(row, key) }))
    .filter((point) => point.values.length);

/** Every agent's values; or, of many agents, those of an even sample. */
export function pathsOf(rows, key) {
  const agents = rows[0].agents;
  const stride = Math.ceil(agents.length / MOST_PATHS) | 1; // odd, since an equivocator splits them by parity
  const chosen = agents.filter((_, index) => index % stride === 0);
  return chosen.map((agent) => rows.map((row) => ({ row, value: valueOf(row, key, agent) })));
}

export function meanOf(row, key) {
  const values = row.values[key];
  return values?.every(Number.isFinite) ? values.reduce((sum, value) => sum + value / values.length, 0) : null;
}
