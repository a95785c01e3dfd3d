// The list of runs. Each is a link, with a box that adds it to a comparison.

import { linkToComparison, linkToRun, MOST_COMPARED } from "./address.js";
import { byId, element, setText, syncList } from "./dom.js";
import { formatCount, formatTime } from "./format.js";

const MOST_LISTED = 200;

let shown = { runs: [], feeds: [], compared: [] };

export const runName = (run) => run.name || `Run ${run.id}`;

function toggle(id) {
  const { compared } = shown;
  const ids = compared.includes(id) ? compared.filter((each) => each !== id) : [...compared, id];
  location.hash = ids.length ? linkToComparison(ids) : linkToRun(id);
}

function createEntry(run) {
  const link = element("a", "", element("span", "name"), element("span", "status"), element("span", "detail"));
  const box = Object.assign(element("input"), {
    type: "checkbox",
    title: "Compare",
    ariaLabel: `Compare ${runName(run)}`,
  });
  Object.assign(link, { href: linkToRun(run.id), title: runName(run) });
  setText(link.firstChild, runName(run));
  setText(link.lastChild, [run.algorithm, formatTime(run.created)].filter(Boolean).join(" · "));
  box.addEventListener("change", () => toggle(run.id));
  return element("li", "", link, box);
}

function updateEntry({ children: [link, box] }, run) {
  const { feeds, compared } = shown;
  const feed = feeds.find((each) => each.summary.id === run.id);
  const [status, place] = [(feed?.summary ?? run).status, compared.indexOf(run.id)];
  const state = [status, Boolean(feed), place, compared.length].join();
  if (link.dataset.state === state) return;
  link.dataset.state = state;
  setText(link.children[1], (link.children[1].dataset.status = status));
  link.setAttribute("aria-current", Boolean(feed));
  Object.assign(box, {
    checked: place >= 0,
    disabled: place < 0 && compared.length >= MOST_COMPARED,
    className: `curve-${place}`,
  });
}

/** `feeds` are those of the open runs, whose summaries are fresher than their entries in `runs`. */
export function showRuns(runs, feeds, compared) {
  shown = { runs, feeds, compared };
  const words = byId("filter").value.toLowerCase().split(" ");
  const matches = (run) =>
    words.every((word) => [run.name, run.id, run.algorithm, run.status].join(" ").toLowerCase().includes(word));
  const listed = runs.filter(matches).slice(0, MOST_LISTED);
  setText(byId("run-count"), (listed.length < runs.length ? `${listed.length} of ` : "") + formatCount(runs.length));
  byId("filter").hidden = runs.length === 0;
  syncList(byId("runs"), listed, { key: (run) => run.id, create: createEntry, update: updateEntry });
}

byId("filter").addEventListener("input", () => showRuns(shown.runs, shown.feeds, shown.compared));
