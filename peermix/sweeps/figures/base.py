"""What a figure provides."""

from abc import abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

from pydantic import Field
lazy from matplotlib import rc_context

from peermix.kinds import Kind, suggestion
from peermix.sweeps.cell import Cell, Results
from peermix.sweeps.figures.averages import DIVERGED
from peermix.sweeps.labels import is_number, label

if TYPE_CHECKING:  # a dataclass would load even a lazy import
    from matplotlib.figure import Figure as Canvas

DOTS_AN_INCH = 160
TRUE_TYPE: Any = {"pdf.fonttype": 42}  # publishers refuse the default, Type 3
PLAIN_NAMES = {"bytes_sent": "bytes sent", DIVERGED: "seeds that diverged"}


class Undrawable(Exception):
    """The results lack what a figure asks for. They are worth keeping all the same."""


@dataclass(frozen=True)
class Drawing:
    canvas: Canvas
    slopes: list[dict[str, Any]] = field(default_factory=list)

    def save(self, path: Path, format: str) -> None:
        with rc_context(TRUE_TYPE):
            self.canvas.savefig(path, format=format, dpi=DOTS_AN_INCH, bbox_inches="tight")


class Figure(Kind):
    traces: ClassVar[bool] = False

    title: str | None = None
    where: dict[str, Any] = Field(default_factory=dict)  # for some axes, the label or labels to show
    names: dict[str, str] = Field(default_factory=dict)  # what to call an axis or a metric

    def axes(self) -> list[str]:
        """Those that it names, all of which the study must have."""
        return list(self.where)

    def curves(self, cell: Cell) -> list[str]:
        """The metrics that it needs round by round."""
        return []

    def shows(self, cell: Cell) -> bool:
        return all(
            any(_matches(cell.labels[axis], label(each)) for each in (wanted if isinstance(wanted, list) else [wanted]))
            for axis, wanted in self.where.items()
        )

    def draw(self, results: Results) -> Drawing:
        shown = {cell: trials for cell, trials in results.items() if self.shows(cell)}
        if not shown:
            raise Undrawable("its `where` matches no run")
        return self._draw(shown)

    @abstractmethod
    def _draw(self, results: Results) -> Drawing: ...

    def _name(self, key: str) -> str:
        return (PLAIN_NAMES | self.names).get(key, key)


def grouped(results: Results, axes: Iterable[str]) -> dict[str, Results]:
    """Split along some axes, under each group's title."""
    axes, groups = list(axes), dict[str, Results]()
    for cell, trials in results.items():
        groups.setdefault(cell.title(axes), {})[cell] = trials
    return groups


def require_metric(results: Results, metric: str) -> None:
    known = {key for trials in results.values() for trial in trials if trial.status == "finished" for key in trial.last}
    if known and metric not in {*known, DIVERGED}:
        raise Undrawable(f"no run measured `{metric}`; {suggestion(metric, {*known, DIVERGED})}")


def _matches(one: str, other: str) -> bool:
    return float(one) == float(other) if is_number(one) and is_number(other) else one == other
