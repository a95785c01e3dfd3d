"""Metrics against one axis of the grid, or against the round."""

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from peermix.arrays import Floats
from peermix.kinds import NonNegative, OneOrMany
from peermix.results.formats import format_number
from peermix.sweeps.cell import Cell, Results, varying_axes
from peermix.sweeps.figures import style
from peermix.sweeps.figures.averages import Average, count_lost, curve_estimates, final_estimate
from peermix.sweeps.figures.base import Drawing, Figure, Undrawable, grouped, require_metric
from peermix.sweeps.labels import is_number

if TYPE_CHECKING:
    from matplotlib.axes import Axes

ROUND = "round"
HEADLINES = ("accuracy", "rms", "loss")
MOST_LINES = len(style.COLOURS) * len(style.DASHES)
MOST_TICKS = 8
MOST_MARKERS = 25
LEGEND_LINE_INCHES = 0.2


@dataclass(frozen=True)
class Line:
    x: Floats
    y: Floats
    error: Floats
    lost: dict[float, int]  # how many runs at each x did not finish


class Lines(Figure):
    """A row of panels for each metric. Every axis that is neither `x` nor `panels` makes lines, so none is pooled."""

    kind: str = "lines"
    x: str
    y: OneOrMany[str] | None = None
    panels: str | None = None
    average: Average = "mean"
    x_scale: style.Scale | None = None
    y_scale: style.Scale | None = None
    slopes_from: NonNegative | None = None  # the least x in a fit of log y to log x

    @classmethod
    def suiting(cls, cells: list[Cell]) -> Self:
        """Against the longest axis, numbers before names, and with panels along the shortest."""

        def rank(axis: str) -> tuple[bool, int]:
            labels = {cell.labels[axis] for cell in cells}
            return all(map(is_number, labels)), len(labels)

        axes = sorted(varying_axes(cells), key=rank, reverse=True)
        return cls(x=axes[0] if axes else ROUND, panels=axes[-1] if len(axes) > 2 else None)

    def axes(self) -> list[str]:
        return super().axes() + [axis for axis in (self.x, self.panels) if axis and axis != ROUND]

    def curves(self, cell: Cell) -> list[str]:
        return self._asked_metrics() or list(HEADLINES) if self.x == ROUND else []

    def _asked_metrics(self) -> list[str]:
        return [self.y] if isinstance(self.y, str) else self.y or []

    def _draw(self, results: Results) -> Drawing:
        measured = {key for trials in results.values() for trial in trials for key in trial.last}
        metrics = self._asked_metrics() or [metric for metric in HEADLINES if metric in measured | {"loss"}]
        line_axes = [axis for axis in varying_axes(results) if axis not in (self.x, self.panels)]
        names = list(grouped(results, line_axes))
        if len(names) > MOST_LINES:
            raise Undrawable(f"it would take more than {MOST_LINES} lines; narrow it with `where` or `panels`")
        columns = grouped(results, [self.panels] if self.panels in varying_axes(results) else [])
        places = self._places(results)
        width, height = style.PANEL_INCHES
        legend_inches = 0 if self.slopes_from is None else LEGEND_LINE_INCHES * len(names)
        canvas, grid = style.panels(len(metrics), len(columns), self.title, (width, height + legend_inches))
        drawing, legend = Drawing(canvas), dict[str, Any]()
        for row, metric in enumerate(metrics):
            require_metric(results, metric)
            for column, (title, panel) in enumerate(columns.items()):
                axes, entries = grid[row * len(columns) + column], {}
                lines = {name: self._line(each, metric, places) for name, each in grouped(panel, line_axes).items()}
                for name, line in lines.items():
                    handle = _plot(axes, line, names.index(name), joined=all(map(is_number, places)))
                    if slope := self._fit(line, places):
                        drawing.slopes.append({"panel": title, "line": name, "x": self.x, "y": metric} | slope)
                        name = f"{name}{': ' * bool(name)}slope {slope['slope']:z.2f}"
                    entries[style.literal(name)] = handle
                _mark_lost(axes, {names.index(name): line for name, line in lines.items()})
                self._scale(axes, list(lines.values()), places)
                style.entitle(axes, "" if row else title)
                axes.set_xlabel(style.literal(self._name(self.x)) if row == len(metrics) - 1 else "")
                axes.set_ylabel("" if column else style.literal(self._name(metric)))
                if self.slopes_from is None:
                    legend |= entries
                elif any(entries):
                    _legend_below(axes, entries)
        if any(legend):
            canvas.legend(legend.values(), legend, loc="outside right center", fontsize=9, frameon=False)
        fitted = f" Slopes are fitted from {self.slopes_from:,g} on." if self.slopes_from else ""
        style.caption(canvas, style.describe_average(results, self.average, ", ± one standard error") + fitted)
        return drawing

    def _places(self, results: Results) -> dict[str, float]:
        """Where each label lies along x."""
        labels = [] if self.x == ROUND else list(dict.fromkeys(cell.labels[self.x] for cell in results))
        numeric = all(map(is_number, labels))
        return {label: float(label) if numeric else index for index, label in enumerate(labels)}

    def _line(self, results: Results, metric: str, places: dict[str, float]) -> Line:
        if self.x == ROUND:
            (trials,) = results.values()
            points = curve_estimates(trials, metric, self.average)
            if self.x_scale == "log" or self.slopes_from is not None:
                points.pop(0, None)
            lost = {max((trial.last.get(ROUND, 1) for trial in trials), default=1): count_lost(trials)}
        else:
            by_place = {places[cell.labels[self.x]]: trials for cell, trials in results.items()}
            points = {x: final_estimate(trials, metric, self.average) for x, trials in by_place.items()}
            lost = {x: count_lost(trials) for x, trials in by_place.items()}
        table = np.array([(x, *points[x]) for x in sorted(points)], dtype=float).reshape(-1, 3)
        x, y, error = table.clip(-style.LARGEST_DRAWN, style.LARGEST_DRAWN).T
        return Line(x, y, error, {x: count for x, count in lost.items() if count})

    def _fit(self, line: Line, places: dict[str, float]) -> dict[str, Any] | None:
        if self.slopes_from is None or not all(map(is_number, places)):
            return None
        used = (line.x >= self.slopes_from) & (line.x > 0) & (line.y > 0)
        if used.sum() < 2:
            return None
        x, y = line.x[used], line.y[used]
        slope, _ = np.polyfit(np.log(x), np.log(y), 1)
        return {"slope": round(float(slope), 4), "from": x[0], "to": x[-1], "points": len(x)}

    def _scale(self, axes: "Axes", lines: list[Line], places: dict[str, float]) -> None:
        fitted: style.Scale | None = None if self.slopes_from is None else "log"
        xs = [x for line in lines for x in (*line.x, *line.lost)]
        ys = [y for line in lines for y in line.y if math.isfinite(y)]
        axes.set_xscale(style.choose_scale(self.x_scale or fitted, xs))
        axes.set_yscale(style.choose_scale(self.y_scale or fitted, ys))
        style.plain_log_ticks(axes.xaxis)
        style.plain_log_ticks(axes.yaxis)
        axes.grid(color=style.GRID)
        axes.set_axisbelow(True)
        if not all(map(is_number, places)):
            axes.set_xticks(list(places.values()), map(style.literal, places), rotation=25, ha="right")
            axes.set_xlim(-0.5, len(places) - 0.5)
        elif places and len(places) <= MOST_TICKS and axes.get_xscale() == "log":
            axes.set_xticks(list(places.values()), map(format_number, places.values()))
            axes.set_xticks([], minor=True)


def _plot(axes: "Axes", line: Line, index: int, joined: bool) -> Any:
    """Named values have no order, so they get error bars instead of a line in a band."""
    round_of_colours, colour = divmod(index, len(style.COLOURS))
    marker = style.MARKERS[index % len(style.MARKERS)] if len(line.x) <= MOST_MARKERS else ""
    look: dict[str, Any] = {"color": style.COLOURS[colour], "linewidth": 1.4}
    if not joined:
        return axes.errorbar(line.x, line.y, line.error, marker=marker or "o", linestyle="", capsize=3, **look)
    axes.fill_between(line.x, line.y - line.error, line.y + line.error, color=look["color"], alpha=0.2, linewidth=0)
    return axes.plot(line.x, line.y, marker=marker, markersize=3, linestyle=style.DASHES[round_of_colours], **look)[0]


def _legend_below(axes: "Axes", entries: dict[str, Any]) -> None:
    axes.legend(entries.values(), entries, loc="upper center", bbox_to_anchor=(0.5, -0.2), fontsize=8.5, frameon=False)


def _mark_lost(axes: "Axes", lines: dict[int, Line]) -> None:
    """Along the panel's top, a row for each line that lost runs."""
    losing = {index: line for index, line in lines.items() if line.lost}
    for row, (index, line) in enumerate(losing.items()):
        for x, count in line.lost.items():
            colour, top = style.COLOURS[index % len(style.COLOURS)], axes.get_xaxis_transform()
            axes.text(x, 1 - 0.06 * row, f"×{count}", color=colour, transform=top, ha="center", va="top", size=8)
            axes.update_datalim([(x, 1)], updatey=False)
