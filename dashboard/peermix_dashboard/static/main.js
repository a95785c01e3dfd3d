// The page's state: signs in, polls the lists, and follows the runs that are open. A hidden tab asks for nothing.

import { linkToRun, MOST_COMPARED, readAddress } from "./address.js";
import { explain, isUnauthorized, listRuns, listWorkers } from "./api.js";
import { showComparison } from "./compare-view.js";
import { byId, setText, showMessage } from "./dom.js";
import { onRunStarted, openEditor } from "./editor.js";
import { RunFeed } from "./run-feed.js";
import { showRuns } from "./run-list.js";
import { onRunChanged, showRun } from "./run-view.js";
import { hideSignIn, onTokenEntered, showSignIn, signInByLink } from "./sign-in.js";
import { onThemeChange, toggleTheme } from "./theme.js";
import { currentToken, forgetToken } from "./token.js";
import { showWorkers } from "./workers.js";

const POLL_MS = 2000;
const MOST_FEEDS = 2 * MOST_COMPARED;

const feeds = new Map(); // the runs opened last, so that their curves outlive the coordinator
let runs = [];
let open = [];
let comparing = false;
let pollTimer = null;
let latestPoll = 0;
let redrawFrame = null;

function redrawList() {
  showRuns(runs, open, comparing ? open.map((feed) => feed.summary.id) : []);
}

function redraw() {
  cancelAnimationFrame(redrawFrame);
  redrawFrame = null;
  byId("empty").hidden = open.length > 0;
  byId("run").hidden = comparing || !open.length;
  byId("compare").hidden = !comparing;
  redrawList();
  if (comparing) showComparison(open);
  else if (open.length) showRun(open[0]);
}

function redrawSoon() {
  redrawFrame ??= requestAnimationFrame(redraw);
}

function feedOf(run) {
  const feed = feeds.get(run.id) ?? new RunFeed(run, redrawSoon);
  feeds.delete(run.id);
  feeds.set(run.id, feed);
  if (feeds.size > MOST_FEEDS) feeds.delete(feeds.keys().next().value);
  return feed;
}

function disconnect() {
  for (const feed of open) feed.disconnect();
}

function followAddress() {
  const picture = () => [comparing, ...open.map(({ summary }) => [summary.id, summary.status])].join();
  const find = (id) => runs.find((run) => run.id === id);
  const [address, before, wasOpen] = [readAddress(), picture(), open];
  const compared = address.compared.map(find).filter(Boolean);
  comparing = compared.length > 0;
  const wanted = comparing ? compared : [find(address.run) ?? find(open[0]?.summary.id) ?? runs[0]].filter(Boolean);
  open = wanted.map(feedOf);
  for (const feed of wasOpen) if (!open.includes(feed)) feed.disconnect();
  open.forEach((feed, index) => feed.refresh(wanted[index], !comparing));
  if (picture() === before && open.length) redrawList();
  else redraw();
}

function showOutage(error) {
  const kept = runs.length ? " Showing what it last sent." : "";
  showMessage(byId("outage"), error && `${explain(error)}${kept} Reconnecting…`);
  document.body.classList.toggle("offline", Boolean(error));
}

function askForToken(problem) {
  forgetToken();
  showOutage(null);
  for (const dialog of document.querySelectorAll("dialog")) dialog.close();
  byId("dashboard").hidden = true;
  showSignIn(problem);
}

async function poll() {
  clearTimeout(pollTimer);
  const thisPoll = ++latestPoll;
  if (document.hidden) return disconnect();
  const answer = await Promise.all([listRuns(), listWorkers()]).catch((error) => error);
  if (thisPoll !== latestPoll) return; // a newer one has overtaken it
  if (isUnauthorized(answer)) {
    disconnect();
    return askForToken("The coordinator did not accept that token.");
  }
  pollTimer = setTimeout(poll, POLL_MS);
  if (!Array.isArray(answer)) return showOutage(answer);
  if (!byId("outage").hidden) disconnect(); // a stream may have died without closing
  runs = answer[0];
  hideSignIn();
  showOutage(null);
  byId("dashboard").hidden = false;
  showWorkers(answer[1]);
  followAddress();
}

async function start() {
  const problem = await signInByLink();
  if (currentToken()) poll();
  else askForToken(problem);
}

function onShortcut(event) {
  const isTyping = event.target.closest("input:not([type=checkbox], [type=range]), textarea, select, dialog");
  if (isTyping || event.ctrlKey || event.metaKey || event.altKey || byId("dashboard").hidden) return;
  const action = { n: () => openEditor(), "/": () => byId("filter").focus() }[event.key];
  if (action) event.preventDefault();
  action?.();
}

setText(byId("first-command"), `peermix run quickstart --on ${location.origin}`);
byId("skip").addEventListener("click", () => byId("content").focus());
byId("theme").addEventListener("click", toggleTheme);
for (const id of ["new-run", "first-run"]) byId(id).addEventListener("click", () => openEditor());
addEventListener("keydown", onShortcut);
addEventListener("hashchange", () => (location.hash.startsWith("#code=") ? start() : followAddress()));
document.addEventListener("visibilitychange", () => currentToken() && poll());
onThemeChange(redrawSoon);
onTokenEntered(poll);
onRunChanged(() => poll().then(redrawSoon));
onRunStarted(async (id) => {
  history.pushState(null, "", linkToRun(id));
  await poll();
  byId("content").focus();
});
start();
