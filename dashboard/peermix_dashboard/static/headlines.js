// A run's headline figures: the last known value of each metric that it reports.

import { byId, element, setText, syncList } from "./dom.js";
import { formatBytes, formatCount, formatDuration, formatNumber, formatPercent } from "./format.js";

const HEADLINES = [
  { key: "loss", label: "Loss", format: formatNumber },
  { key: "accuracy", label: "Mean accuracy", format: formatPercent },
  { key: "worst_accuracy", label: "Worst agent", format: formatPercent },
  { key: "sd", label: "Solution distance", format: formatNumber },
  { key: "od", label: "Objective distance", format: formatNumber },
  { key: "consensus", label: "Consensus", format: formatNumber },
  { key: "bytes_sent", label: "Sent", format: formatBytes },
  { key: "seconds", label: "Time", format: formatDuration },
];

export function showHeadlines(rows) {
  const known = HEADLINES.map((headline) => ({
    ...headline,
    row: rows.findLast((row) => Number.isFinite(row[headline.key])),
  })).filter(({ row }) => row);
  byId("headlines").hidden = known.length === 0;
  syncList(byId("headlines"), known, {
    key: ({ key }) => key,
    create: ({ label }) =>
      element("div", "", element("dt", "", label), element("dd", "value"), element("dd", "detail")),
    update(entry, { key, format, row }) {
      const [, value, age] = entry.children;
      setText(value, format(row[key]));
      setText(age, row === rows.at(-1) ? "" : `at round ${formatCount(row.round)}`);
    },
  });
}
