// The page's state: signs in, polls the lists, and follows the selected run.

import { explain, isUnauthorized, listRuns, listWorkers } from "./api.js";
import { byId, setText, showMessage } from "./dom.js";
import { RunFeed } from "./run-feed.js";
import { linkedRunId, showRuns } from "./run-list.js";
import { showRun } from "./run-view.js";
import { hideSignIn, onTokenEntered, showSignIn, signInByLink } from "./sign-in.js";
import { currentToken, forgetToken } from "./token.js";
import { showWorkers } from "./workers.js";

const POLL_MS = 1500;
const REDRAW_MS = 200;

const feeds = new Map(); // every run opened so far, so that its curves outlive the coordinator
let runs = [];
let selected = null;
let pollTimer = null;
let latestPoll = 0;
let redrawTimer = null;

function redraw() {
  clearTimeout(redrawTimer);
  redrawTimer = null;
  byId("empty").hidden = selected !== null;
  byId("run").hidden = selected === null;
  showRuns(runs, selected?.summary);
  if (selected) showRun(selected);
}

function redrawSoon() {
  redrawTimer ??= setTimeout(redraw, REDRAW_MS);
}

function selectRun() {
  const find = (id) => runs.find((run) => String(run.id) === String(id));
  const run = find(linkedRunId()) ?? find(selected?.summary.id) ?? runs[0];
  if (run && !feeds.has(run.id)) feeds.set(run.id, new RunFeed(run, redrawSoon));
  const feed = feeds.get(run?.id) ?? null;
  if (feed !== selected) selected?.disconnect();
  selected = feed;
  selected?.refresh(run);
  redraw();
}

function showOutage(error) {
  const kept = runs.length ? " Showing what it last sent." : "";
  showMessage(byId("outage"), error && `${explain(error)}${kept} Reconnecting…`);
  document.body.classList.toggle("offline", Boolean(error));
}

function askForToken(problem) {
  forgetToken();
  showOutage(null);
  byId("dashboard").hidden = true;
  showSignIn(problem);
}

async function poll() {
  clearTimeout(pollTimer);
  const thisPoll = ++latestPoll;
  const answer = await Promise.all([listRuns(), listWorkers()]).catch((error) => error);
  if (thisPoll !== latestPoll) return; // a new sign-in has overtaken it
  if (isUnauthorized(answer)) {
    selected?.disconnect();
    return askForToken("The coordinator did not accept that token.");
  }
  pollTimer = setTimeout(poll, POLL_MS);
  if (!Array.isArray(answer)) return showOutage(answer);
  if (!byId("outage").hidden) selected?.disconnect(); // its stream may have died without closing
  runs = answer[0];
  hideSignIn();
  showOutage(null);
  byId("dashboard").hidden = false;
  showWorkers(answer[1]);
  selectRun();
}

async function start() {
  const problem = await signInByLink();
  if (currentToken()) poll();
  else askForToken(problem);
}

setText(byId("first-command"), `peermix run quickstart --on ${location.origin}`);
byId("skip").addEventListener("click", () => byId("content").focus());
addEventListener("hashchange", () => (linkedRunId() === null ? start() : selectRun()));
onTokenEntered(poll);
start();
