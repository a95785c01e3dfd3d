"""One run on a coordinator."""

import json
import os
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from urllib.parse import quote

from peermix.engine.readings import Row
from peermix.errors import InputError, RunError
from peermix.results.folder import FILES, SUMMARY, ResultFolder
from peermix.results.recorder import ONGOING, Summary
from peermix_client.connection import Connection, Unreachable

POLL_SECONDS = 0.2
OUTAGE_SECONDS = 60
PATIENCE_SECONDS = 24 * 3600


class Run:
    def __init__(self, connection: Connection, id: str) -> None:
        self.id, self._connection, self._route = id, connection, f"runs/{quote(id, safe='')}"
        self._known: Summary = {"status": "queued"}
        self._silent_since: float | None = None

    def __repr__(self) -> str:
        return f"<run {self.id} on {self._connection.url}>"

    def summary(self) -> Summary:
        return self._ask("GET")

    def poll(self) -> Summary:
        """Like `summary`, but rides out a short outage by repeating what it last heard."""
        try:
            return self.summary()
        except Unreachable:
            self._silent_since = self._silent_since or time.monotonic()
            if time.monotonic() - self._silent_since > OUTAGE_SECONDS:
                raise
            return self._known

    def metrics(self) -> list[Row]:
        return list(self._connection.ask("GET", f"{self._route}/metrics"))

    def events(self) -> list[dict[str, Any]]:
        return list(self._connection.ask("GET", f"{self._route}/events"))

    def wait(self, timeout: float = PATIENCE_SECONDS, check: bool = True) -> Summary:
        """The summary, once the run has ended. With `check`, one that diverged or failed raises instead.

        After a `TimeoutError` the run goes on.
        """
        deadline = time.monotonic() + timeout
        while (summary := self.poll())["status"] in ONGOING:
            self._mind(deadline, timeout)
            time.sleep(POLL_SECONDS)
        return _checked(summary) if check else summary

    def follow(self, timeout: float = PATIENCE_SECONDS, check: bool = True) -> Iterator[Row]:
        """Each round's row of metrics once, from round 0 and then as they come. It ends as `wait` does."""
        deadline, last_round, ended = time.monotonic() + timeout, -1, False
        while not ended:
            ended = self.poll()["status"] not in ONGOING  # and then the stream is whole
            try:
                for name, content in self._stream():
                    if name == "metrics" and content["round"] > last_round:
                        last_round = content["round"]
                        yield content
                    elif name == "summary":
                        self._known, ended = content, content["status"] not in ONGOING
                    if not ended:
                        self._mind(deadline, timeout)
            except Unreachable:
                ended = False
            if not ended:
                self._mind(deadline, timeout)
                time.sleep(POLL_SECONDS)
        if check:
            _checked(self._known)

    def amend(self, **changes: object) -> int:
        """Give a live run a new `topology`, `adversary` or `aggregator`. Returns the round from which they hold."""
        return int(self._connection.ask("PATCH", self._route, changes, holding="round")["round"])

    def stop(self, now: bool = False) -> None:
        """Ask it to stop, with a last evaluation and the models unless `now`. `wait` says when it has."""
        self._ask("POST", "/stop" + "?now=true" * now)

    def resume(self) -> None:
        """Queue a stopped or failed run, to go on from its last checkpoint."""
        self._ask("POST", "/resume")

    def download(self, folder: str | os.PathLike[str]) -> Path:
        """Copy its result files into a folder, which may hold an earlier copy of this run but no other results."""
        target, names = ResultFolder(Path(folder)), [name for name in FILES if name in self.summary().get("files", ())]
        if not names:
            raise InputError(f"run {self.id} has no results, and its status is {self._known['status']}")
        if SUMMARY not in target.files() or target.read_json(SUMMARY).get("id") != self.id:
            target.claim()
        for name in names:
            with (
                self._connection.streaming("GET", f"{self._route}/files/{name}") as response,
                target.replacing(name) as path,
                path.open("wb") as file,
            ):
                file.writelines(response.iter_bytes())
        target.remove(*set(FILES).difference(names))
        return target.path

    def _ask(self, method: str, action: str = "") -> Summary:
        self._known = dict(self._connection.ask(method, self._route + action, holding="status"))
        self._silent_since = None
        return self._known

    def _stream(self) -> Iterator[tuple[str, Any]]:
        """Server-sent events by name. A keep-alive has none, and lets the reader look at its clock."""
        with self._connection.streaming("GET", f"{self._route}/stream") as response:
            name = ""
            for line in response.iter_lines():
                field, _, value = line.partition(": ")
                if field == "event":
                    name = value
                elif field == "data":
                    yield name, json.loads(value)
                elif line.startswith(":"):
                    yield "", None

    def _mind(self, deadline: float, timeout: float) -> None:
        if time.monotonic() > deadline:
            raise TimeoutError(f"run {self.id} is still {self._known['status']} after {timeout:g} s")


def _checked(summary: Summary) -> Summary:
    if summary["status"] in ("diverged", "failed"):
        raise InputError(summary["error"]) if summary["bad_input"] else RunError(summary)
    return summary
