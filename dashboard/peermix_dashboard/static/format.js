// Metrics as short text for people.

const BYTE_UNITS = ["B", "kB", "MB", "GB", "TB", "PB"];
const DATE = new Intl.DateTimeFormat(undefined, { month: "short", day: "numeric", hour: "numeric", minute: "2-digit" });

export const formatCount = (count) => count.toLocaleString("en");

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

export function formatTime(isoTime) {
  const time = Date.parse(isoTime);
  return Number.isNaN(time) ? "" : DATE.format(time);
}
