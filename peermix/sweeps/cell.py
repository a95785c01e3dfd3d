"""One spec of a sweep, and what became of it under each seed."""

import hashlib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Literal

if TYPE_CHECKING:  # these bring torch, and a dataclass would load even a lazy import
    from peermix.engine.readings import Row
    from peermix.spec import Spec

CASE = "case"


@dataclass(frozen=True, eq=False)
class Cell:
    part: str
    labels: Mapping[str, str]  # for each axis: `case`, then the grid's keys
    spec: Spec
    seeds: range
    curves: tuple[str, ...] = ()  # the metrics that some figure follows over the rounds
    traced: bool = False  # whether some figure follows each agent of the first seed

    @cached_property
    def key(self) -> str:
        """Changes with whatever would change a trial, so that an edited study never inherits stale ones."""
        identity = self.part, sorted(self.labels.items()), self.spec.as_document(), self.curves, self.traced
        return hashlib.sha256(repr(identity).encode()).hexdigest()[:16]

    @property
    def place(self) -> str:
        return place({"part": self.part, **self.labels})

    def title(self, axes: Iterable[str]) -> str:
        """Its name among cells that differ along these axes."""
        labels = {axis: self.labels[axis] for axis in axes}
        return ", ".join(
            label if axis == CASE or label[:1].isalpha() else f"{axis.rpartition('.')[2]} = {label}"
            for axis, label in labels.items()
        )


@dataclass
class Trial:
    seed: int
    status: Literal["finished", "diverged", "failed"] = "finished"
    error: str | None = None
    last: Row = field(default_factory=dict)
    curves: dict[str, list[tuple[int, float]]] = field(default_factory=dict)  # (round, value)
    trace: list[tuple[int, list[float]]] = field(default_factory=list)  # (round, each honest agent's first parameter)
    optimum: float | None = None  # of a traced trial with one parameter


Results = dict[Cell, list[Trial]]


def place(labels: Mapping[str, str]) -> str:
    """Where in a study something went wrong."""
    return ", ".join(f"{axis}={label}" for axis, label in labels.items() if label) or "base"


def varying_axes(cells: Iterable[Cell]) -> list[str]:
    labels = [cell.labels for cell in cells]
    return [axis for axis in labels[0] if any(each[axis] != labels[0][axis] for each in labels)]
