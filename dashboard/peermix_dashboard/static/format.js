// Metrics as short text for people.

const MOST_RANGES = 6;
const BYTE_UNITS = ["B", "kB", "MB", "GB", "TB", "PB"];
const DATE = new Intl.DateTimeFormat(undefined, { month: "short", day: "numeric", hour: "numeric", minute: "2-digit" });

const COUNT = new Intl.NumberFormat("en");
const SHORT_COUNT = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 7 });

export const formatCount = (count) => COUNT.format(count);

export const formatShortCount = (count) => (count < 10_000 || count % 100 ? COUNT : SHORT_COUNT).format(count);

export const formatQuantity = (count, noun) => `${formatCount(count)} ${noun}${count === 1 ? "" : "s"}`;

export function formatNumber(value, digits = 4) {
  const size = Math.abs(value);
  if (size === 0 || (size >= 1e-3 && size < 1e5)) return String(Number(value.toPrecision(digits)));
  return value.toExponential(digits - 2).replace(/\.?0*e\+?/, "e");
}

export const formatPercent = (fraction) => `${formatNumber(Number((100 * fraction).toFixed(1)))}%`;

export function formatBytes(count) {
  const power = BYTE_UNITS.findIndex((_, index) => count < 999.5 * 1000 ** index);
  return power < 0 ? `${formatNumber(count)} B` : `${formatNumber(count / 1000 ** power, 3)} ${BYTE_UNITS[power]}`;
}

export function formatDuration(seconds) {
  if (seconds < 59.95) return `${seconds.toFixed(1)} s`;
  const whole = Math.round(seconds);
  const minutes = Math.floor(whole / 60);
  return minutes < 60 ? `${minutes} min ${whole % 60} s` : `${Math.floor(minutes / 60)} h ${minutes % 60} min`;
}

/** Sorted agents as ranges, such as "0–3, 8". */
export function formatAgents(agents) {
  const ranges = [];
  for (const agent of agents) {
    if (ranges.at(-1)?.[1] === agent - 1) ranges.at(-1)[1] = agent;
    else ranges.push([agent, agent]);
  }
  const named = ranges.slice(0, MOST_RANGES).map(([first, last]) => (first === last ? first : `${first}–${last}`));
  return `${agents.length === 1 ? "agent" : "agents"} ${named.join(", ")}${ranges.length > MOST_RANGES ? ", …" : ""}`;
}

export function formatTime(isoTime) {
  const time = Date.parse(isoTime);
  return Number.isNaN(time) ? "" : DATE.format(time);
}
