// A run's events in words, and what they say about each agent.

import { byId, element, setText, syncList } from "./dom.js";
import { formatAgents, formatCount } from "./format.js";

const MOST_LISTED = 100;

const attacker = ({ added, agents }) =>
  added ? `${added} added agent${added === 1 ? "" : "s"}` : formatAgents(agents.toSorted((a, b) => a - b));

const attackBegins = (adversary) => ({
  tone: "bad",
  label: adversary.attack.kind,
  text: `Attack: ${adversary.attack.kind}, by ${attacker(adversary)}`,
});

function amendments({ round, topology, adversary, aggregator }) {
  return [
    topology && { tone: "accent", label: topology.kind, text: `Rewired to ${topology.kind}` },
    adversary === "none" && { tone: "good", label: "attack ends", text: "The attack ended" },
    adversary?.attack && { ...attackBegins(adversary), round: Math.max(round, adversary.from_round) },
    aggregator && { tone: "good", label: aggregator.kind, text: `Defence: ${aggregator.kind}` },
  ].filter(Boolean);
}

/** `who` names the agents of all like events in one round. */
function inWords(event, who) {
  const { kind, worker, reason, cause, error } = event;
  const [tone, text, label = kind] = {
    rejected: ["warning", `Rejected messages from ${who}: ${reason}`],
    equivocation: ["bad", `Proof that ${who} equivocated`, "proof"],
    expelled: ["good", `Expelled ${who}`],
    straggler: ["warning", `Too slow for the deadline: ${who}`],
    "worker-lost": ["bad", `Lost worker ${worker}, with ${who}`, "worker lost"],
    "worker-joined": ["good", `Worker ${worker} took ${who}`, "worker joined"],
    "link-lost": ["warning", `Worker ${worker} ${cause}`, "link lost"],
    resumed: ["accent", "Resumed from a checkpoint"],
    stopped: ["muted", "Stopped"],
    diverged: ["bad", "Diverged"],
    failed: ["bad", `Failed: ${error}`],
  }[kind] ?? ["muted", who ? `${kind}: ${who}` : kind];
  return { tone, text, label };
}

/** Each has a `round`, a `tone`, a `text`, a short `label`, and a `rank` that is lower for more important ones. */
export function describeEvents({ events, spec, summary }) {
  const groups = new Map();
  for (const event of events) {
    const key = [event.round, event.kind, event.reason, event.worker].join();
    if (!groups.has(key)) groups.set(key, { event, agents: [] });
    groups.get(key).agents.push(...(event.agents ?? ("agent" in event ? [event.agent] : [])));
  }
  const described = [...groups.values()].flatMap(({ event, agents }) =>
    event.kind === "amended"
      ? amendments(event).map((each) => ({ round: event.round, rank: 0, ...each }))
      : { round: event.round, rank: 1, ...inWords(event, agents.length ? formatAgents(agents) : "") },
  );
  const planned = spec?.adversary;
  if (planned && !events.some((event) => event.adversary && event.round <= planned.from_round))
    described.push({ round: planned.from_round, rank: 0, ...attackBegins(planned) });
  return described.filter(({ round, rank }) => rank || round <= summary.round).sort((a, b) => a.round - b.round);
}

/** The sets of agents that are expelled, slow or lost as of a round. */
export function standing(events, round) {
  const [expelled, slow, lost] = [new Set(), new Set(), new Set()];
  for (const event of events) {
    if (event.kind === "resumed" && event.round <= round) lost.clear();
    if (event.round > round) continue;
    if (event.kind === "expelled") expelled.add(event.agent);
    if (event.kind === "straggler") slow.add(event.agent);
    if (event.kind === "worker-lost") for (const agent of event.agents) lost.add(agent);
    if (event.kind === "worker-joined") for (const agent of event.agents) lost.delete(agent);
  }
  return { expelled, slow, lost };
}

export function showEvents(described) {
  byId("events-card").hidden = described.length === 0;
  setText(byId("event-count"), described.length > MOST_LISTED ? `the last ${MOST_LISTED}` : "");
  const listed = new Map(described.slice(-MOST_LISTED).map((each) => [`${each.round} ${each.text}`, each]));
  syncList(byId("events"), [...listed].reverse(), {
    key: ([key]) => key,
    create: ([, { round, tone, text }]) =>
      element("li", tone, element("span", "", text), element("span", "detail", `round ${formatCount(round)}`)),
  });
}
