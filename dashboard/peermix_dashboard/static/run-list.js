// The list of runs. Each is a link, so the selected run is in the address.

import { byId, element, setText, syncList } from "./dom.js";
import { formatCount, formatTime } from "./format.js";

export const runName = (run) => run.name || `Run ${run.id}`;

export const linkedRunId = () => new URLSearchParams(location.hash.slice(1)).get("run");

function createEntry(run) {
  const link = element("a", "", element("span", "name"), element("span", "status"), element("span", "detail"));
  link.href = `#${new URLSearchParams({ run: run.id })}`;
  return element("li", "", link);
}

function updateEntry(link, run, selected) {
  const [name, status, detail] = link.children;
  setText(name, runName(run));
  setText(status, run.status);
  setText(detail, [run.algorithm, formatTime(run.created)].filter(Boolean).join(" · "));
  status.dataset.status = run.status;
  link.title = runName(run);
  link.setAttribute("aria-current", selected);
}

/** `selected` is the open run's summary, which is fresher than its entry in `runs`. */
export function showRuns(runs, selected) {
  setText(byId("run-count"), formatCount(runs.length));
  syncList(byId("runs"), runs, {
    key: (run) => String(run.id),
    create: createEntry,
    update(entry, run) {
      const isSelected = run.id === selected?.id;
      updateEntry(entry.firstChild, isSelected ? selected : run, isSelected);
    },
  });
}
