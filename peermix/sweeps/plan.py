"""A study spelled out: every cell, validated, and the figures to draw from them."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from peermix.documents import overridden, parse_beside
from peermix.errors import InputError
from peermix.schedule import check_schedule
from peermix.sweeps.blame import blaming
from peermix.sweeps.cell import CASE, Cell, place
from peermix.sweeps.figures.base import Figure
from peermix.sweeps.figures.lines import Lines
from peermix.sweeps.labels import labels_of
from peermix.sweeps.study import Part, Study

MOST_CELLS, MOST_RUNS = 10_000, 1_000_000


@dataclass(frozen=True)
class Plan:
    study: Study  # with its figures filled in
    cells: list[Cell]

    @property
    def runs(self) -> int:
        return sum(len(cell.seeds) for cell in self.cells)


def make_plan(study: Study) -> Plan:
    if sum(part.size for part in study.parts.values()) > MOST_CELLS:
        raise InputError(f"grid: crossed with the cases, it may make at most {MOST_CELLS:,} specs")
    if sum(part.size * part.seeds for part in study.parts.values()) > MOST_RUNS:
        raise InputError(f"seeds: a sweep may make at most {MOST_RUNS:,} runs")
    parts, cells = {}, list[Cell]()
    for name, part in study.parts.items():
        own = list(_cells(name, part, study.folder))
        figures: dict[str, Figure] = {"results": Lines.suiting(own)} if part.figures is None else part.figures
        parts[name] = part.replace(figures=figures)
        cells += (_watched(cell, list(figures.values())) for cell in own)
    return Plan(replace(study, parts=parts), cells)


def _cells(name: str, part: Part, folder: Path) -> Iterator[Cell]:
    axes = [list(zip(labels_of(values), values, strict=True)) for values in part.grid.values()]
    for (case, overrides), *point in itertools.product((part.cases or {"": {}}).items(), *axes):
        labels = {CASE: case} | {key: label for key, (label, _) in zip(part.grid, point, strict=True)}
        changes = overrides | {key: value for key, (_, value) in zip(part.grid, point, strict=True)}
        with blaming(place({"part": name} | labels)):
            spec = parse_beside(overridden(part.base, sorted(changes.items(), key=_outermost_first)), folder)
            check_schedule(spec)
        yield Cell(name, labels, spec, range(spec.seed, spec.seed + part.seeds))


def _outermost_first(change: tuple[str, Any]) -> tuple[int, bool]:
    """A whole slot, then its kind, then its other keys: in any other order, one change would undo another."""
    key, _ = change
    return key.count("."), not key.endswith(".kind")


def _watched(cell: Cell, figures: list[Figure]) -> Cell:
    showing = [figure for figure in figures if figure.shows(cell)]
    curves = sorted({metric for figure in showing for metric in figure.curves(cell)})
    return replace(cell, curves=tuple(curves), traced=any(figure.traces for figure in showing))
