// One run's summary and metrics rows, kept current from its stream and never dropped in an outage.

import { openStream } from "./api.js";
import { readEvents } from "./event-stream.js";

export const isActive = (summary) => summary.status === "queued" || summary.status === "running";

export class RunFeed {
  rows = [];
  #onChange;
  #connection = null;
  #complete = false;

  constructor(summary, onChange) {
    this.summary = summary;
    this.#onChange = onChange;
  }

  /** Takes the run's entry in the list, and opens the stream if there is more to hear. */
  refresh(listed) {
    if (this.#connection) return;
    if (this.#complete && !isActive(listed) && listed.round === this.summary.round) this.summary = listed;
    else this.#follow();
  }

  disconnect() {
    this.#connection?.abort();
    this.#connection = null;
  }

  async #follow() {
    const connection = (this.#connection = new AbortController());
    const replay = [];
    this.#complete = false;
    try {
      await readEvents(await openStream(this.summary.id, connection.signal), (name, data) => {
        if (connection.signal.aborted) return;
        if (name === "summary") this.summary = data;
        if (name === "metrics") this.#add(replay, data);
        this.#onChange();
      });
      this.#complete = !isActive(this.summary);
      if (this.#complete) this.rows = replay;
      this.#onChange();
    } catch {
      connection.abort(); // The next refresh reconnects, and the list's own request reports an outage.
    } finally {
      if (this.#connection === connection) this.#connection = null;
    }
  }

  #add(replay, row) {
    while (replay.length && replay.at(-1).round >= row.round) replay.pop(); // charts need rising rounds
    replay.push(row);
    // Every connection starts from round 0, so the old rows stay until the new ones have caught up.
    if (row.round >= (this.rows.at(-1)?.round ?? 0)) this.rows = replay;
  }
}
