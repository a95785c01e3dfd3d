// Searching and thinning lists of rows.

/** The index of the first item whose key is at least `value`. Keys must not fall. */
export function firstFrom(items, value, key) {
  let [low, high] = [0, items.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    if (key(items[middle]) < value) low = middle + 1;
    else high = middle;
  }
  return low;
}

export function nearest(values, target) {
  const after = Math.min(firstFrom(values, target, Number), values.length - 1);
  return after > 0 && target - values[after - 1] < values[after] - target ? after - 1 : after;
}

export function extent(values) {
  let [low, high] = [Infinity, -Infinity];
  for (const value of values) {
    if (Number.isFinite(value)) [low, high] = [value < low ? value : low, value > high ? value : high];
  }
  return [low, high];
}

/** Of each kind of row, the first in each of `spans` equal spans of rounds; and the last of all. */
export function thin(rows, spans, kindOf) {
  const span = 2 ** Math.ceil(Math.log2(rows.at(-1).round / spans));
  const taken = new Set();
  return rows.filter((row, index) => {
    const place = `${Math.floor(row.round / span)} ${kindOf(row)}`;
    return index === rows.length - 1 || (!taken.has(place) && taken.add(place));
  });
}

/** The seconds or bytes at a round, between those of the rows around it. */
export function costAt(rows, round, cost) {
  const index = firstFrom(rows, round, (row) => row.round);
  const [before, after] = [rows[index - 1], rows[index]];
  if (!before || !after) return (before ?? after)?.[cost];
  return before[cost] + ((after[cost] - before[cost]) * (round - before.round)) / (after.round - before.round);
}
