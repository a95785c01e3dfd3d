// Which charts a run gets.

import { Chart } from "./chart.js";
import { byId } from "./dom.js";
import { formatBytes, formatNumber, formatPercent } from "./format.js";

const loss = new Chart({ title: "Loss", curves: { loss: "" }, format: formatNumber });
const consensus = new Chart({
  title: "Consensus distance",
  curves: { consensus: "" },
  format: formatNumber,
  logarithmic: true,
});
const accuracy = new Chart({
  title: "Accuracy",
  curves: { accuracy: "mean", worst_accuracy: "worst", average_model_accuracy: "average model" },
  format: formatPercent,
});
const distance = new Chart({
  title: "Distance to optimum",
  curves: { sd: "sd", od: "od", gap: "gap" },
  format: formatNumber,
});
const bytes = new Chart({ title: "Bytes sent", curves: { bytes_sent: "" }, format: formatBytes });

const CHARTS = [loss, consensus, accuracy, distance, bytes];
byId("charts").append(...CHARTS.map((chart) => chart.element));

export function showCharts(rows, emptyMessage) {
  const reportsDistance = rows.some((row) => distance.keys.some((key) => Number.isFinite(row[key])));
  accuracy.element.hidden = reportsDistance;
  distance.element.hidden = !reportsDistance;
  for (const chart of CHARTS) chart.show(rows, emptyMessage);
}
