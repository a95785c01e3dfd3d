// The list of workers.

import { byId, element, setText, syncList } from "./dom.js";
import { formatAgents } from "./format.js";

function activity({ alive, agents }) {
  if (!alive) return "lost";
  return agents.length ? formatAgents(agents) : "idle";
}

export function showWorkers(workers) {
  const alive = workers.filter((worker) => worker.alive).length;
  setText(byId("worker-count"), alive === workers.length ? String(alive) : `${alive} of ${workers.length}`);
  byId("no-workers").hidden = workers.length > 0;
  syncList(byId("workers"), workers, {
    key: (worker) => worker.name,
    create: (worker) => element("li", "", element("span", "name", worker.name), element("span", "detail")),
    update(entry, worker) {
      entry.dataset.alive = worker.alive;
      entry.title = `${worker.name} at ${worker.address}`;
      setText(entry.lastChild, activity(worker));
    },
  });
}
