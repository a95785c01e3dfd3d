"""Turns a run's readings into its summary and its result folder, in the simulator and the coordinator alike."""

import platform
from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Any, Literal, Self

import numpy as np
import torch

import peermix
from peermix.arrays import Tensors
from peermix.documents import as_yaml
from peermix.engine.readings import Reading, combine
from peermix.errors import InputError, PeermixError, describe
from peermix.results import folder as names
from peermix.results.folder import ResultFolder
from peermix.results.incidents import Incidents
from peermix.results.report import render_report
from peermix.spec import ResolvedSpec, Spec
from peermix.tasks.base import Facts

Summary = dict[str, Any]
Ending = Literal["finished", "stopped", "diverged", "failed"]
ONGOING = ("queued", "running")


class Diverged(PeermixError):
    """An honest agent's state or loss is no longer finite."""


def versions() -> dict[str, str]:
    libraries = {"peermix": peermix, "torch": torch, "numpy": np}
    return {name: str(each.__version__) for name, each in libraries.items()} | {"python": platform.python_version()}


class Recorder:
    """Nothing is written before `begin`, so a run refused for bad input leaves its folder free.

    `summary` is replaced, never changed, so other threads may read it at any time.
    """

    def __init__(self, folder: ResultFolder, summary: Summary) -> None:
        self.folder, self.summary = folder, summary
        self._spec: ResolvedSpec | None = None
        self._last_row: dict[str, Any] = {}
        self._begun = False

    @classmethod
    def queued(cls, spec: Spec, folder: ResultFolder, **details: Any) -> Self:
        summary: Summary = details | {
            "format": names.FORMAT,
            "name": spec.name,
            "status": "queued",
            "error": None,
            "bad_input": False,
            "degraded": False,
            "expelled": [],
            "created": datetime.now(UTC).isoformat(timespec="seconds"),
            "algorithm": spec.algorithm.kind,
            "agents": spec.agents,
            "rounds": spec.rounds,
            "versions": versions(),
        }
        return cls(folder, summary)

    @classmethod
    def reopened(cls, folder: ResultFolder, summary: Summary) -> Self:
        """For a run whose process died, so that it can be given a proper ending."""
        rows = folder.rows(names.METRICS)
        recorder = cls(folder, summary | (rows[-1] if rows else {}))
        recorder.update(expelled=[each["agent"] for each in folder.rows(names.EVENTS) if each["kind"] == "expelled"])
        recorder._begun = names.SUMMARY in folder.files()
        return recorder

    def begin(self, spec: ResolvedSpec, facts: Facts, **details: Any) -> None:
        self.folder.claim()
        self._spec, self._begun = spec, True
        self._incidents = Incidents()
        self.update(status="running", rounds=spec.rounds, parameters=facts.parameters, **facts.for_summary, **details)
        self.folder.write_text(names.SPEC, as_yaml(spec.as_document()))
        self.folder.write_text(names.METRICS, "")
        self.folder.write_text(names.EVENTS, "")
        self.folder.write_json(names.SUMMARY, self.summary)

    def update(self, **fields: Any) -> None:
        self.summary = self.summary | fields

    def record(self, readings: Sequence[Reading]) -> None:
        """Take one round's readings from all workers, in rank order."""
        assert self._spec is not None
        (measurement,) = combine(self._spec.task, readings)
        for event in self._incidents.digest([event for reading in readings for event in reading.events]):
            self.folder.append(names.EVENTS, event)
        self.update(expelled=self._incidents.expelled)
        self.folder.append(names.METRICS, measurement.row)
        self.summary = {key: each for key, each in self.summary.items() if key not in self._last_row} | measurement.row
        self._last_row = measurement.row
        if measurement.diverged:
            raise Diverged(measurement.divergence() + _advice(self._spec, measurement.row["round"]))

    def event(self, kind: str, **details: Any) -> None:
        if self._begun:
            self.folder.append(names.EVENTS, {"round": self.summary.get("round", 0), "kind": kind} | details)

    def complete(self, agents: Tensors, average: Tensors | None) -> None:
        self.folder.write_tensors(names.AGENTS, agents)
        if average is not None:
            self.folder.write_tensors(names.MODEL, average)
        self.end("finished" if self.summary["round"] == self.summary["rounds"] else "stopped")

    def fail(self, error: Exception) -> None:
        self.update(bad_input=isinstance(error, InputError))
        self.end("diverged" if isinstance(error, Diverged) else "failed", describe(error))

    def end(self, status: Ending, error: str | None = None) -> None:
        """The status changes last, so whoever sees an ended run finds all of its files."""
        summary = self.summary | {"status": status, "error": error}
        try:
            for write in (self._write_report, self._write_ending) if self._begun else ():
                try:
                    write(summary)
                except PeermixError as problem:
                    summary |= {"status": "failed", "error": summary["error"] or str(problem)}
        finally:
            self.summary = summary

    def _write_report(self, summary: Summary) -> None:
        spec_yaml = b"".join(self.folder.lines(names.SPEC)).decode()
        self.folder.write_text(names.REPORT, render_report(summary, self.folder.rows(names.METRICS), spec_yaml))

    def _write_ending(self, summary: Summary) -> None:
        self.folder.write_json(names.SUMMARY, summary)
        if summary["status"] != "finished":
            self.event(summary["status"], **({"error": summary["error"]} if summary["error"] else {}))


def _advice(spec: Spec, round: int) -> str:
    if spec.adversary and round >= spec.adversary.from_round:
        return f", under the `{spec.adversary.attack.kind}` attack"
    steps = ["`optimizer.lr`"] * spec.algorithm.learns + ["`algorithm.gamma`"] * hasattr(spec.algorithm, "gamma")
    return f"; try a smaller {' or '.join(steps)}" if round else ""
