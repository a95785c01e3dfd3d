"""Turns a run's readings into its summary and its result folder, in the simulator and the coordinator alike."""

import json
import logging
import math
import platform
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from datetime import UTC, datetime
from typing import Any, Literal, Self

import numpy as np
import torch

import peermix
from peermix.arrays import Tensors
from peermix.documents import as_yaml
from peermix.engine.readings import Event, Reading, combine
from peermix.errors import InputError, PeermixError, describe
from peermix.results import folder as names
from peermix.results.agent_log import AgentLog
from peermix.results.folder import ResultFolder
from peermix.results.incidents import OF_TRAINING, Incidents
from peermix.results.metrics import measured
from peermix.results.report import render_report
from peermix.results.resuming import Checkpoint
from peermix.spec import ResolvedSpec, Spec
from peermix.tasks.base import Facts

log = logging.getLogger(__name__)

Summary = dict[str, Any]
Ending = Literal["finished", "stopped", "diverged", "failed"]
ONGOING, RESUMABLE = ("queued", "running"), ("stopped", "failed")
REQUEUED: Summary = {"status": "queued", "error": None, "bad_input": False}


class Diverged(PeermixError):
    """An honest agent's state or loss is no longer finite."""


def versions() -> dict[str, str]:
    libraries = {"peermix": peermix, "torch": torch, "numpy": np}
    return {name: str(each.__version__) for name, each in libraries.items()} | {"python": platform.python_version()}


class Recorder:
    """Nothing is written before `begin`, so a run refused for bad input leaves its folder free.

    `summary` is replaced, never changed, so other threads may read it at any time.
    """

    writes_models = writes_report = True

    def __init__(self, folder: ResultFolder, summary: Summary) -> None:
        self.folder, self.summary = folder, summary
        self.checkpoint, self.agent_log = Checkpoint(), AgentLog(folder)
        self._spec: ResolvedSpec | None = None  # set while the folder is this recorder's to write
        self._last_row: dict[str, Any] = {}
        self._incidents, self._lock = Incidents(), ExitStack()

    @classmethod
    def queued(cls, spec: Spec, folder: ResultFolder) -> Self:
        summary: Summary = {
            "format": names.FORMAT,
            "name": spec.name,
            **REQUEUED,
            **Incidents().summary,
            "resumes": 0,
            "created": datetime.now(UTC).isoformat(timespec="seconds"),
            "algorithm": spec.algorithm.kind,
            "agents": spec.agents,
            "rounds": spec.rounds,
            "versions": versions(),
        }
        return cls(folder, summary)

    @classmethod
    def reopened(cls, folder: ResultFolder, summary: Summary) -> Self:
        """For a run that has begun. Its folder stays as it is until `take_over` or `begin`."""
        recorder = cls(folder, summary | REQUEUED)
        recorder.checkpoint = Checkpoint.of(folder)
        return recorder

    @property
    def spec(self) -> ResolvedSpec:
        assert self._spec is not None
        return self._spec

    @property
    def recorded(self) -> int:
        """The round of the last row, or −1."""
        return int(self._last_row.get("round", -1))

    def begin(self, spec: ResolvedSpec, facts: Facts, workers: Sequence[str] = ()) -> None:
        """A run that has begun before goes back to its checkpoint."""
        resuming = self.checkpoint.exists
        if not resuming:
            self.folder.claim()
        self.update(rounds=spec.rounds, parameters=facts.parameters, **facts.for_summary)
        self.update(**({"plugins": facts.plugins} if facts.plugins else {}))
        self.update(resumes=self.summary["resumes"] + resuming, **({"workers": len(workers)} if workers else {}))
        self.take_over(spec, before=self.checkpoint.round)
        self.folder.remove(names.AGENTS, names.MODEL, names.REPORT)
        self.amend(spec)
        self.checkpointed(self.checkpoint.round, workers)
        if resuming:
            self.event("resumed")
        self.folder.write_json(names.SUMMARY, self.summary)

    def take_over(self, spec: ResolvedSpec, before: float = math.inf) -> None:
        """Write on from the folder's last whole row before a round."""
        if self._spec is None:
            self._lock.enter_context(self.folder.locked())
        self._spec, folder = spec, self.folder
        rows = folder.rows(names.METRICS)
        self._last_row = rows[-1] if rows else {}
        rows = [row for row in rows if row["round"] < before]
        self._show(rows[-1] if rows else {})
        events = folder.rows(names.EVENTS)
        events = [each for each in events if each["kind"] not in OF_TRAINING or each["round"] <= self.recorded]
        accusers = folder.read_json(names.ACCUSERS) if (folder.path / names.ACCUSERS).exists() else {}
        accusers = {
            agent: {by: at for by, at in each.items() if at <= self.recorded} for agent, each in accusers.items()
        }
        self._incidents = Incidents(events, accusers)
        folder.write_rows(names.METRICS, rows)
        folder.write_rows(names.EVENTS, events)
        self.agent_log.rewind(spec, self.recorded)
        self.update(status="running", **self._incidents.summary)

    def let_go(self) -> None:
        self._lock.close()

    def update(self, **fields: Any) -> None:
        self.summary = self.summary | fields

    def amend(self, spec: ResolvedSpec) -> None:
        self.folder.write_text(names.SPEC, as_yaml(spec.as_document()), durable=True)
        self._spec = spec

    def checkpointed(self, round: int, workers: Sequence[str] = ()) -> None:
        """Every block has written this checkpoint, and all earlier rows are recorded."""
        self.checkpoint = Checkpoint(round, tuple(workers), exists=True).written_to(self.folder)
        self.update(checkpoint=round)

    def record(self, readings: Sequence[Reading]) -> None:
        """Take one round's readings from all workers, in rank order."""
        (measurement,) = combine(self.spec.task, readings)
        round, noticed = measurement.row["round"], [event for reading in readings for event in reading.events]
        amendments = [each for each in self.spec.amendments if self.recorded < each.round <= round]
        events = [{"kind": "amended"} | each.model_dump(mode="json", exclude_none=True) for each in amendments]
        for event in sorted(events + self._incidents.digest(noticed), key=lambda event: event["round"]):
            self._note({"round": event["round"]} | event)
        if noticed:
            self.update(**self._incidents.summary)
        if any(event["kind"] == "equivocation" for event in noticed):
            self.folder.write_json(names.ACCUSERS, self._incidents.accusers)
        self.folder.append(names.METRICS, measurement.row)
        self.agent_log.record(self.spec, readings, measurement.row)
        self._show(measurement.row)
        if measurement.diverged:
            raise Diverged(measurement.divergence() + _advice(self.spec, round))

    def event(self, kind: str, round: int | None = None, **details: Any) -> None:
        if self._spec:
            event = {"round": round or max(self.recorded, self.checkpoint.round), "kind": kind} | details
            self._note(self._incidents.note(event))
            self.update(**self._incidents.summary)

    def complete(self, agents: Tensors, average: Tensors | None, shortfall: str | None = None) -> None:
        """`shortfall` says why the results are not whole, which makes a run fail unless it was stopped."""
        for name, tensors in {names.AGENTS: agents, names.MODEL: average}.items():
            if tensors and self.writes_models:
                self.folder.write_tensors(name, tensors, usage(self.summary))
        if self.recorded < self.spec.rounds:
            self.end("stopped")
        else:
            self.end("failed" if shortfall else "finished", shortfall)

    def fail(self, error: Exception) -> None:
        self.update(bad_input=isinstance(error, InputError))
        self.end("diverged" if isinstance(error, Diverged) else "failed", describe(error))

    def end(self, status: Ending, error: str | None = None) -> None:
        """The status changes last, so whoever sees an ended run finds all of its files."""
        summary = self.summary | {"status": status, "error": error}
        try:
            for write in (self._write_last_agents, self._write_report, self._write_ending) if self._spec else ():
                try:
                    write(summary)
                except PeermixError as problem:
                    summary |= {"status": "failed", "error": summary["error"] or str(problem)}
            if self._spec and summary["status"] not in RESUMABLE:
                self.folder.remove(names.CHECKPOINT, names.CHECKPOINTS, names.ACCUSERS, names.LOCK)
        finally:
            self.let_go()
            self.summary = summary

    def _note(self, event: Event) -> None:
        self.folder.append(names.EVENTS, event)
        details = {key: each for key, each in event.items() if key not in ("kind", "round", "worker", "proof")}
        about = {"run": self.summary.get("id"), "worker": event.get("worker"), "round": event["round"]}
        log.info("%s %s", event["kind"], json.dumps(details), extra=about)

    def _show(self, row: dict[str, Any]) -> None:
        stale = {*self._last_row, "covers"}
        self.summary = {key: each for key, each in self.summary.items() if key not in stale} | row
        self.update(measured=measured([row]))
        self._last_row = row

    def _write_last_agents(self, summary: Summary) -> None:
        self.agent_log.flush()

    def _write_report(self, summary: Summary) -> None:
        if not self.writes_report:
            return
        spec_yaml = b"".join(self.folder.lines(names.SPEC)).decode()
        self.folder.write_text(names.REPORT, render_report(summary, self.folder.rows(names.METRICS), spec_yaml))

    def _write_ending(self, summary: Summary) -> None:
        self.folder.write_json(names.SUMMARY, summary)
        if summary["status"] != "finished":
            self.event(summary["status"], **({"error": summary["error"]} if summary["error"] else {}))


def usage(summary: Mapping[str, Any]) -> dict[str, str] | None:
    """What it takes to use a model, for its file. Under one key, since safetensors writes several in any order."""
    known = {key: summary[key] for key in ("input_mean", "input_std", "classes", "table") if key in summary}
    return {"peermix": json.dumps(known)} if known else None


def _advice(spec: Spec, round: int) -> str:
    if adversary := spec.in_round(round).attacking(round):
        return f", under the `{adversary.attack.kind}` attack"
    steps = ["`optimizer.lr`"] * spec.algorithm.learns + ["`algorithm.gamma`"] * hasattr(spec.algorithm, "gamma")
    return f"; try a smaller {' or '.join(steps)}" if round else ""
