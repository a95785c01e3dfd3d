// A run's headline figures: the last known value of its first few metrics, and what it has spent.

import { byId, element, setText, syncList } from "./dom.js";
import { COSTS, fullTitle, lastRowWith, metricsIn } from "./metrics.js";

const MOST_METRICS = 4;

export function showHeadlines(rows) {
  const metrics = metricsIn(rows);
  const isCost = ({ key }) => key in COSTS;
  const scores = metrics.filter((each) => !isCost(each) && (!each.variant || each.key === "worst_accuracy"));
  byId("headlines").hidden = metrics.length === 0;
  syncList(byId("headlines"), [...scores.slice(0, MOST_METRICS), ...metrics.filter(isCost)], {
    key: ({ key }) => key,
    create: (each) => element("div", "", element("dt", "", each.short ?? fullTitle(each)), element("dd", "value")),
    update(entry, { key, format }) {
      const row = lastRowWith(rows, key);
      setText(entry.lastChild, format(row[key]));
      entry.title = `At ${COSTS.round.at(row.round)}`;
    },
  });
}
