// The network's card: which round it shows, what its colours mean, and the agent that is picked.

import { quartiles, rowsWith, valueOf } from "./agent-values.js";
import { explain, readGraph } from "./api.js";
import { byId, element, setText, showChoices, syncList } from "./dom.js";
import { standing } from "./events.js";
import { formatCount, formatQuantity } from "./format.js";
import { metric, metricsIn } from "./metrics.js";
import { NetworkCanvas } from "./network-canvas.js";
import { agentColour, RAMP_GRADIENT } from "./palette.js";
import { extent, firstFrom } from "./series.js";

const MOST_COLOURINGS = 3;
const REST_FACTOR = 10; // times as long as a graph took to fetch, before the next one of a live run

const area = byId("network");
const slider = byId("network-round");
const canvas = new NetworkCanvas(area);

let feed = null;
let onChange = () => {};
let graph = null;
let problem = null;
let fetching = { key: null, busy: false, notBefore: 0 };
let pinnedRound = null; // or the newest
let colouring = "consensus";
let picked = null;

export const pickedAgent = (of) => (of === feed ? picked : null);

function pick(agent) {
  picked = agent;
  onChange();
}

/** Rounds with equal keys have the same graph. */
function graphKey(round) {
  const { events, spec, summary } = feed;
  const amendments = events.filter((event) => event.kind === "amended" && event.round <= round);
  const attack = amendments.findLast((event) => event.adversary)?.adversary ?? spec?.adversary;
  return [amendments.length, Math.max(round, 1) >= attack?.from_round, graph?.changes && round, summary.resumes].join();
}

async function fetchGraph(round) {
  const [state, began] = [fetching, performance.now()];
  const mayWait = pinnedRound === null && feed.summary.status === "running" && began < state.notBefore;
  if (state.busy || state.key === graphKey(round) || mayWait) return;
  [state.busy, state.key] = [true, graphKey(round)];
  const answer = await readGraph(feed.summary.id, round).catch((error) => error);
  [state.busy, state.notBefore] = [false, began + REST_FACTOR * (performance.now() - began)];
  if (state !== fetching) return;
  problem = answer instanceof Error ? explain(answer) : null;
  if (!problem) graph = answer;
  draw();
  if (problem && !answer.status) state.key = null; // it was not reached, so the next redraw tries again
}

/** Consensus is coloured against the whole run's, so that the network visibly settles, and flares up when attacked. */
function colourRange(key, row) {
  const own = quartiles(row, key);
  if (key !== "consensus") return own.length ? [own[0], own[3]] : [];
  const notTheLeast = rowsWith(feed.agentRows, key).flatMap((each) => quartiles(each, key).slice(1));
  const [low, high] = extent(notTheLeast.filter((value) => value > 0));
  return low > high ? [0, 0] : [low, high];
}

/** Colours by the newest values up to a round, on a logarithmic scale if they are far apart. */
function colours(rows) {
  const keys = new Set(rows.flatMap((row) => Object.keys(row.values)));
  const reported = metricsIn([feed.summary, ...feed.rows.slice(0, 1)]).map(({ key }) => key);
  const wanted = new Set(["loss", "consensus", ...(feed.summary.parameters === 1 ? ["position"] : []), ...reported]);
  const offered = [...wanted]
    .filter((key) => keys.has(key))
    .slice(0, MOST_COLOURINGS)
    .map(metric);
  const chosen = offered.find(({ key }) => key === colouring) ?? offered[0];
  const row = chosen && rowsWith(rows, chosen.key).at(-1);
  const [low, high] = row ? colourRange(chosen.key, row) : [];
  const along = low > 0 && high > 100 * low ? Math.log : (value) => value / 2; // halved, lest a difference overflow
  const share = (value) => (along(value) - along(low)) / (along(high) - along(low));
  const fill = (agent) => {
    const value = row && valueOf(row, chosen.key, agent);
    return Number.isFinite(value) ? agentColour(share(value) || 0) : null;
  };
  return { offered, chosen, low, high, fill };
}

function showKey({ offered, chosen, low, high }, marked) {
  const titles = Object.fromEntries(offered.map(({ key, short, title }) => [key, short ?? title]));
  showChoices(byId("colouring"), titles, chosen?.key, (key) => {
    colouring = key;
    draw();
  });
  byId("ramp").hidden = low === undefined;
  if (low !== undefined)
    [low, high].forEach((end, index) => setText(byId("ramp").children[2 * index], chosen.format(end)));
  syncList(
    byId("marks"),
    Object.entries(marked).filter(([, agents]) => agents.size),
    {
      key: ([name]) => name,
      create: ([name]) => element("li", name),
      update: (entry, [name, agents]) => setText(entry, `${formatCount(agents.size)} ${name}`),
    },
  );
}

function showPicked(rows, { offered }, marked) {
  byId("agent").hidden = picked === null;
  byId("agent-hint").hidden = picked !== null;
  if (picked === null) return;
  const states = Object.keys(marked).filter((name) => marked[name].has(picked));
  setText(byId("agent-name"), [`Agent ${picked}`, ...states].join(" · "));
  syncList(byId("agent-values"), offered, {
    key: ({ key }) => key,
    create: ({ short, title }) => element("div", "", element("dt", "", short ?? title), element("dd")),
    update(entry, { key, format }) {
      const value = valueOf(rowsWith(rows, key).at(-1), key, picked);
      setText(entry.lastChild, Number.isFinite(value) ? format(value) : "–");
    },
  });
}

function caption() {
  const { topology, edges, edge_count: count, omitted } = graph;
  const drawn = edges.length < count ? `, ${formatCount(edges.length)} drawn` : "";
  return omitted ?? `${topology} · ${formatQuantity(count, "link")}${drawn}`;
}

function draw() {
  const all = feed.agentRows;
  const index = Math.min(
    firstFrom(all, pinnedRound ?? Infinity, (row) => row.round),
    all.length - 1,
  );
  const [rows, round] = [all.slice(0, index + 1), all[index]?.round ?? feed.summary.round ?? 0];
  Object.assign(slider, { max: Math.max(all.length - 1, 0), value: index, ariaValueText: `round ${round}` });
  setText(byId("network-round-text"), `round ${formatCount(round)}`);
  fetchGraph(round);
  area.classList.toggle("blank", !graph);
  setText(byId("network-facts"), problem ?? (graph ? caption() : ""));
  const marked = { corrupt: new Set(graph?.corrupt), ...standing(feed.events, pinnedRound ?? Infinity) };
  for (const agent of graph?.slow ?? []) marked.slow.add(agent);
  for (const agent of marked.expelled) marked.corrupt.delete(agent);
  const coloured = colours(rows);
  showKey(coloured, marked);
  showPicked(rows, coloured, marked);
  if (graph) canvas.show({ run: feed, graph, marked, picked, fill: coloured.fill });
}

/** `onPick` is called when another agent is picked. */
export function showNetwork(shown, onPick) {
  if (shown !== feed) {
    [graph, problem, pinnedRound, picked] = [null, null, null, null];
    fetching = { key: null, busy: false, notBefore: 0 };
  }
  [feed, onChange] = [shown, onPick];
  draw();
}

byId("ramp").children[1].style.background = RAMP_GRADIENT;
byId("agent-close").addEventListener("click", () => {
  pick(null);
  area.focus();
});
slider.addEventListener("input", () => {
  pinnedRound = slider.value === slider.max ? null : feed.agentRows[slider.value].round;
  draw();
});
area.addEventListener("click", (event) => graph && pick(canvas.agentAt(event)));
area.addEventListener("pointermove", (event) => {
  const agent = graph && canvas.agentAt(event);
  area.title = agent === null ? "" : `Agent ${agent}`;
});
area.addEventListener("keydown", (event) => {
  const agents = graph?.agents ?? [];
  const current = agents.indexOf(picked);
  const index = { ArrowRight: (current + 1) % agents.length, ArrowLeft: Math.max(current, 0) - 1, Home: 0, End: -1 }[
    event.key
  ];
  if ((index === undefined && event.key !== "Escape") || event.altKey || event.metaKey) return;
  event.preventDefault();
  pick(index === undefined ? null : (agents.at(index) ?? null));
});
