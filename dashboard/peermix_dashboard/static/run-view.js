// The selected run: its heading, progress and Stop button, above its figures, charts and files.

import { explain, stopRun } from "./api.js";
import { showCharts } from "./charts.js";
import { byId, setText, showMessage } from "./dom.js";
import { showDownloads } from "./downloads.js";
import { formatCount, formatQuantity, formatTime } from "./format.js";
import { showHeadlines } from "./headlines.js";
import { isActive } from "./run-feed.js";
import { runName } from "./run-list.js";

let shownId = null;

function showStopping(stopping) {
  byId("stop").ariaDisabled = String(stopping); // unlike `disabled`, this keeps the keyboard's focus
  setText(byId("stop"), stopping ? "Stopping…" : "Stop");
}

byId("stop").addEventListener("click", async () => {
  if (byId("stop").ariaDisabled === "true") return;
  showStopping(true);
  showMessage(byId("action-error"), null);
  try {
    await stopRun(shownId);
  } catch (error) {
    showStopping(false);
    showMessage(byId("action-error"), `Could not stop the run. ${explain(error)}`);
  }
});

function showHeading(summary) {
  const { id, name, status, algorithm, agents, created } = summary;
  const facts = [algorithm, agents && formatQuantity(agents, "agent"), formatTime(created), name && id];
  document.title = `${runName(summary)} · ${status} · peermix`;
  byId("run").dataset.status = byId("run-status").dataset.status = status;
  setText(byId("run-name"), runName(summary));
  setText(byId("run-status"), status);
  setText(byId("run-facts"), facts.filter(Boolean).join(" · "));
  showMessage(byId("run-error"), summary.error);
}

function showProgress(summary, rows) {
  const round = Math.max(rows.at(-1)?.round ?? -1, summary.round ?? -1);
  const planned = summary.rounds ? ` of ${formatCount(summary.rounds)}` : "";
  const beforeFirstRound = { queued: "Waiting to start", running: "Starting" }[summary.status] ?? "No rounds run";
  byId("progress").value = summary.rounds ? Math.max(round, 0) / summary.rounds : 0;
  setText(byId("progress-text"), round < 0 ? beforeFirstRound : `Round ${formatCount(round)}${planned}`);
}

export function showRun({ summary, rows }) {
  if (summary.id !== shownId) showMessage(byId("action-error"), null);
  if (summary.id !== shownId || !isActive(summary)) showStopping(false);
  shownId = summary.id;
  byId("stop").hidden = !isActive(summary);
  showHeading(summary);
  showProgress(summary, rows);
  showHeadlines(rows.length ? rows : [summary]);
  showCharts(rows, isActive(summary) ? "Nothing reported yet" : "Nothing reported");
  showDownloads(summary);
}
