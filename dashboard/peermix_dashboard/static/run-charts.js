// Which charts a run gets: one for each family of metrics that it reports.

import { meanOf, pathsOf, rowsWith, spreadOf, valueOf } from "./agent-values.js";
import { metric, metricsIn } from "./metrics.js";

const STYLES = {
  mean: { colour: "curve-0", dash: "solid" },
  worst: { colour: "curve-1", dash: "dashed" },
  "average model": { colour: "curve-2", dash: "dotted" },
  ensemble: { colour: "curve-3", dash: "dashed" },
};

function agentCurves(rows, key, agent) {
  if (agent === null || !rows.length) return [];
  return [{ name: `agent ${agent}`, colour: "picked", dash: "solid", rows, value: (row) => valueOf(row, key, agent) }];
}

function familyChart(members, { rows, agentRows }, agent) {
  const { family, title, format, logarithmic } = members[0];
  const own = rowsWith(agentRows, family);
  const curves = members.map(({ key, variant }) => ({
    name: variant ?? (own.length || members.length > 1 ? "mean" : ""),
    ...STYLES[variant ?? "mean"],
    rows,
    value: (row) => row[key],
  }));
  curves.push(...agentCurves(own, family, agent));
  return { key: family, title, format, logarithmic, curves, spread: () => spreadOf(own, family) };
}

function trajectoryChart(rows, agent) {
  const mean = { name: "mean", colour: "muted", dash: "dashed", rows, value: (row) => meanOf(row, "position") };
  return {
    ...metric("position"),
    title: "Trajectories",
    curves: [mean, ...agentCurves(rows, "position", agent)],
    spread: () => spreadOf(rows, "position"),
    paths: () => pathsOf(rows, "position"),
  };
}

/** `agent` is the one whose curves are added, or null. */
export function chartsOf(feed, agent) {
  const run = { rows: feed.rows, agentRows: feed.agentRows };
  const metrics = metricsIn(run.rows).filter(({ key }) => key !== "seconds");
  const families = [...new Set(metrics.map(({ family }) => family))];
  const charts = families.map((family) =>
    familyChart(
      metrics.filter((each) => each.family === family),
      run,
      agent,
    ),
  );
  const positions = feed.summary.parameters === 1 ? rowsWith(run.agentRows, "position") : [];
  if (positions.length) charts.splice(2, 0, trajectoryChart(positions, agent));
  return charts;
}
