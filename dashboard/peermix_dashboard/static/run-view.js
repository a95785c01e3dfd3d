// The selected run: its heading, progress and controls, above its figures, network, charts, events and files.

import { openAmendment } from "./amend.js";
import { explain, fetchFile, resumeRun, stopRun } from "./api.js";
import { Board } from "./board.js";
import { byId, setText, showMessage, whileBusy } from "./dom.js";
import { showDownloads } from "./downloads.js";
import { openEditor } from "./editor.js";
import { describeEvents, showEvents } from "./events.js";
import { formatCount, formatQuantity, formatTime } from "./format.js";
import { showHeadlines } from "./headlines.js";
import { pickedAgent, showNetwork } from "./network-view.js";
import { chartsOf } from "./run-charts.js";
import { isActive } from "./run-feed.js";
import { runName } from "./run-list.js";

const board = new Board(byId("charts"), byId("chart-tools"));
let feed = null;
let onActed = () => {};
let stopping = false;
let agreedRound = null; // of a change that has yet to show

export const onRunChanged = (listener) => (onActed = listener);

/** A key of the spec as the amendments so far have left it. */
const current = (key) =>
  feed.events.findLast((event) => event.kind === "amended" && event[key])?.[key] ?? feed.spec?.[key];

function control(id, failure, action) {
  byId(id).addEventListener("click", () =>
    whileBusy(byId(id), async () => {
      showMessage(byId("action-error"), null);
      await action(feed.summary.id).catch((error) =>
        showMessage(byId("action-error"), `${failure}. ${explain(error)}`),
      );
      onActed();
    }),
  );
}

control("stop", "Could not stop the run", async (id) => {
  await stopRun(id);
  stopping = id === feed.summary.id;
});
control("resume", "Could not resume the run", resumeRun);
control("copy", "Could not read the spec", async (id) => {
  const isWritten = feed.summary.files.includes("spec.yaml");
  await openEditor(isWritten ? await (await fetchFile(id, "spec.yaml")).text() : JSON.stringify(feed.spec, null, 2));
});
for (const key of ["topology", "adversary", "aggregator"]) {
  const agreed = (round) => {
    agreedRound = round;
    onActed();
  };
  control(`change-${key}`, "Could not list the choices", (id) =>
    openAmendment(id, key, Boolean(current("adversary")?.attack), agreed),
  );
}

function showHeading(summary) {
  const { id, name, status, algorithm, agents, created, degraded } = summary;
  const defence = current("aggregator")?.kind;
  const facts = [
    algorithm,
    agents && formatQuantity(agents, "agent"),
    defence && defence !== "mean" && `defence: ${defence}`,
  ];
  document.title = `${runName(summary)} · ${status} · peermix`;
  byId("run").dataset.status = byId("run-status").dataset.status = status;
  byId("run-degraded").hidden = !degraded;
  setText(byId("run-name"), runName(summary));
  setText(byId("run-status"), status);
  setText(byId("run-facts"), [...facts, formatTime(created), name && id].filter(Boolean).join(" · "));
  showMessage(byId("run-error"), summary.error);
}

function showControls(summary) {
  const focused = document.activeElement;
  byId("stop").hidden = !isActive(summary);
  byId("resume").hidden = !["stopped", "failed"].includes(summary.status);
  byId("changes").hidden = summary.status !== "running";
  byId("copy").hidden = isActive(summary);
  setText(byId("stop"), stopping ? "Stopping…" : "Stop");
  if (focused.closest(".controls [hidden]"))
    byId(isActive(summary) ? "stop" : byId("resume").hidden ? "copy" : "resume").focus();
}

function showProgress(summary) {
  const round = summary.round ?? -1;
  const planned = summary.rounds ? ` of ${formatCount(summary.rounds)}` : "";
  const beforeFirstRound = { queued: "Waiting to start", running: "Starting" }[summary.status] ?? "No rounds run";
  const change = agreedRound > round && isActive(summary) ? ` · the change holds from ${formatCount(agreedRound)}` : "";
  byId("progress").value = summary.rounds ? Math.max(round, 0) / summary.rounds : 0;
  setText(byId("progress-text"), round < 0 ? beforeFirstRound : `Round ${formatCount(round)}${planned}${change}`);
}

export function showRun(shown) {
  const { summary, rows } = shown;
  if (shown !== feed) showMessage(byId("action-error"), null);
  if (shown !== feed || !isActive(summary)) [stopping, agreedRound] = [false, null];
  feed = shown;
  const events = describeEvents(feed);
  showHeading(summary);
  showControls(summary);
  showProgress(summary);
  showHeadlines(rows);
  showNetwork(feed, () => showRun(feed));
  board.show([feed], chartsOf(feed, pickedAgent(feed)), events);
  showMessage(byId("no-charts"), rows.length ? null : isActive(summary) ? "Nothing reported yet" : "Nothing reported");
  showEvents(events);
  showDownloads(summary);
}
