// What is known of one run, kept current by its stream.

import { openStream, readMetrics, readSpec } from "./api.js";
import { readEvents } from "./event-stream.js";
import { thin } from "./series.js";

const POINTS = 800;
const MOST_EVENTS = 20_000;

export const isActive = (summary) => summary.status === "queued" || summary.status === "running";

/** Rows in rising order of round, thinned whenever their number has doubled. */
class Rows {
  list = [];
  #thinned = 0;

  add(row, spans, kindOf) {
    if (row.round <= this.list.at(-1)?.round) return;
    this.list.push(row);
    if (this.list.length < 2 * Math.max(spans, this.#thinned)) return;
    this.list = thin(this.list, spans, kindOf);
    this.#thinned = this.list.length;
  }
}

/** All that one connection has sent. Each starts from round 0. */
class Replay {
  metrics = new Rows();
  agents = new Rows();
  events = [];

  hear(name, data) {
    if (name === "metrics") this.metrics.add(data, POINTS, (row) => Object.keys(row).length);
    if (name === "agents")
      this.agents.add(data, data.agents.length > 256 ? 128 : 256, (row) => Object.keys(row.values).length);
    if (name === "event" && (this.events.length < MOST_EVENTS || !("agent" in data))) this.events.push(data);
  }
}

export class RunFeed {
  spec = null;
  #replay = new Replay();
  #detail = [];
  #onChange;
  #connection = null;
  #withAgents = false;
  #complete = false;
  #specVersion = null;

  constructor(summary, onChange) {
    this.summary = summary;
    this.#onChange = onChange;
  }

  get rows() {
    const [rows, first, last] = [this.#replay.metrics.list, this.#detail[0]?.round, this.#detail.at(-1)?.round];
    if (first === undefined) return rows;
    return [...rows.filter((row) => row.round < first), ...this.#detail, ...rows.filter((row) => row.round > last)];
  }

  get agentRows() {
    return this.#replay.agents.list;
  }

  get events() {
    return this.#replay.events;
  }

  /** Takes the run's entry in the list, and opens the stream if there is more to hear. */
  refresh(listed, withAgents) {
    const lacksAgents = withAgents && !this.#withAgents;
    if (lacksAgents) this.disconnect();
    if (this.#connection) return;
    const unchanged = ["status", "round", "resumes"].every((key) => listed[key] === this.summary[key]);
    // A browser allows six connections to a host, which a comparison of queued runs would use up.
    const hasNothing = !withAgents && listed.status === "queued";
    if (hasNothing || (this.#complete && unchanged && !lacksAgents)) this.summary = listed;
    else this.#follow(withAgents);
    this.#fetchSpec();
  }

  disconnect() {
    this.#connection?.abort();
    this.#connection = null;
  }

  /** Fetches the rows that thinning left out between two rounds; or, without any, drops them again. */
  async zoom(first, last) {
    const query = { points: POINTS, first, last };
    this.#detail = first === undefined ? [] : await readMetrics(this.summary.id, query).catch(() => []);
    this.#onChange();
  }

  async #follow(withAgents) {
    const connection = (this.#connection = new AbortController());
    const replay = new Replay();
    [this.#complete, this.#withAgents] = [false, withAgents];
    try {
      const body = await openStream(this.summary.id, { points: POINTS, agents: withAgents }, connection.signal);
      await readEvents(body, (name, data) => {
        if (connection.signal.aborted) return;
        replay.hear(name, data);
        // A summary follows the rows that lead up to it, so the old picture stays until the new one is whole.
        if (name === "summary") this.#take(data, replay);
        if (replay === this.#replay) this.#onChange();
      });
      this.#complete = replay === this.#replay && !isActive(this.summary);
    } catch {
      connection.abort(); // The next refresh reconnects, and the list's own request reports an outage.
    } finally {
      if (this.#connection === connection) this.#connection = null;
    }
  }

  #take(summary, replay) {
    if (summary.resumes !== this.summary.resumes) this.#detail = [];
    [this.summary, this.#replay] = [summary, replay];
    this.#fetchSpec();
  }

  async #fetchSpec() {
    const version = `${this.summary.status} ${this.events.filter((event) => event.kind === "amended").length}`;
    if (version === this.#specVersion) return;
    this.#specVersion = version;
    const spec = await readSpec(this.summary.id).catch(() => null);
    if (version !== this.#specVersion) return;
    this.spec = spec ?? this.spec;
    this.#onChange();
  }
}
