"""One line of a panel, and how it is drawn."""

import math
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Self

import numpy as np
lazy from matplotlib.axes import Axes

from peermix.sweeps.figures import style
from peermix.sweeps.figures.averages import Estimate

if TYPE_CHECKING:  # it brings torch, and a dataclass would load even a lazy import
    from peermix.arrays import Floats

MOST_MARKERS = 25
SIDE_BY_SIDE = 0.5  # the share of a named value's place over which its points spread
LEVEL_DASHES = (0, (7, 3))


@dataclass(frozen=True)
class Line:
    x: Floats
    y: Floats
    error: Floats
    lost: dict[float, int]  # how many runs at each x did not finish
    level: Estimate | None = None  # the last value of runs that spent nothing, and so have no curve

    @classmethod
    def through(
        cls, points: list[tuple[float, Estimate]], lost: dict[float, int], level: Estimate | None = None
    ) -> Self:
        table = np.array([(x, *y) for x, y in points], dtype=float).reshape(-1, 3)
        x, y, error = table.clip(-style.LARGEST_DRAWN, style.LARGEST_DRAWN).T
        return cls(x, y, error, {x: count for x, count in lost.items() if count}, level)

    def beside_others(self, index: int, among: int) -> Self:
        """For named values, where equal points would hide each other."""
        return replace(self, x=self.x + SIDE_BY_SIDE * (index - (among - 1) / 2) / among)


def plot(axes: Axes, line: Line, index: int, joined: bool) -> Any:
    """Named values have no order, so they get error bars instead of a line in a band."""
    marker = style.MARKERS[index % len(style.MARKERS)] if len(line.x) <= MOST_MARKERS else ""
    look: dict[str, Any] = style.look(index) | {"linewidth": 1.4}
    if line.level:
        value, error = np.clip(line.level, -style.LARGEST_DRAWN, style.LARGEST_DRAWN)
        axes.axhspan(value - error, value + error, color=look["color"], alpha=0.12, linewidth=0)
        look["linestyle"] = LEVEL_DASHES
        return axes.axhline(value, **look)
    if not joined:
        look["linestyle"] = ""
        return axes.errorbar(line.x, line.y, line.error, marker=marker or "o", capsize=3, **look)
    axes.fill_between(line.x, line.y - line.error, line.y + line.error, color=look["color"], alpha=0.2, linewidth=0)
    return axes.plot(line.x, line.y, marker=marker, markersize=3, **look)[0]


def mark_lost(axes: Axes, lines: dict[int, Line]) -> None:
    """Along the panel's top, a row for each line that lost runs."""
    losing = {index: line for index, line in lines.items() if line.lost}
    for row, (index, line) in enumerate(losing.items()):
        for x, count in line.lost.items():
            look: dict[str, Any] = {"color": style.look(index)["color"], "va": "top", "size": 8}
            if math.isfinite(x):
                axes.text(x, 1 - 0.06 * row, f"×{count}", transform=axes.get_xaxis_transform(), ha="center", **look)
                axes.update_datalim([(x, 1)], updatey=False)
            else:  # a level's
                axes.text(1, 1 - 0.06 * row, f"×{count}", transform=axes.transAxes, ha="right", **look)
