"""Metrics against one axis of the grid, or against the rounds, bytes or seconds spent."""

import math
from typing import Annotated, Any, Self

import numpy as np
from pydantic import Field, model_validator
lazy from matplotlib.axes import Axes

from peermix.kinds import NonNegative, OneOrMany
from peermix.results.formats import format_number
from peermix.results.metrics import COSTS
from peermix.sweeps.cell import Cell, Results, Trial, varying_axes
from peermix.sweeps.figures import style
from peermix.sweeps.figures.averages import DIVERGED, Average, count_lost, curve_estimates, final_estimate
from peermix.sweeps.figures.base import Drawing, Figure, Undrawable, grouped, require_metric
from peermix.sweeps.figures.line import Line, mark_lost, plot
from peermix.sweeps.figures.moments import AT, at_shares, name_moments
from peermix.sweeps.labels import is_number

ROUND, BYTES = "round", "bytes_sent"
HEADLINES = ("accuracy", "rmse", "rms", "loss")
MOST_TICKS = 8
LEGEND_LINE_INCHES = 0.2
BYTES_PANEL_INCHES = (5.4, 3.2)  # methods lie decades apart, and ticks with units need room


class Lines(Figure):
    """A row of panels for each metric. Every axis that is neither `x` nor `panels` makes lines, so none is pooled."""

    kind: str = "lines"
    x: str
    y: OneOrMany[str] | None = None
    at: Annotated[list[Annotated[NonNegative, Field(le=1)]], Field(min_length=1)] | None = None  # shares of the run
    panels: str | None = None
    average: Average = "mean"
    x_scale: style.Scale | None = None
    y_scale: style.Scale | None = None
    slopes_from: NonNegative | None = None  # the least x in a fit of log y to log x

    @model_validator(mode="after")
    def _keys_fit(self) -> Self:
        if self.at and self.x in COSTS:
            raise ValueError(f"`at` needs an axis of the grid as `x`; a curve along `{self.x}` shows the whole run")
        if self.panels == AT and not self.at:
            raise ValueError("`panels: at` needs `at`, a list of shares of the run")
        if DIVERGED in self._asked_metrics() and self._follows_runs:
            raise ValueError("`diverged` is a share of whole runs, so it needs an axis of the grid as `x`, and no `at`")
        return self

    @property
    def _follows_runs(self) -> bool:
        return self.x in COSTS or bool(self.at)

    @classmethod
    def suiting(cls, cells: list[Cell]) -> Self:
        """Against the longest axis, numbers before names, and with panels along the shortest."""

        def rank(axis: str) -> tuple[bool, int]:
            labels = {cell.labels[axis] for cell in cells}
            return all(map(is_number, labels)), len(labels)

        axes = sorted(varying_axes(cells), key=rank, reverse=True)
        return cls(x=axes[0] if axes else ROUND, panels=axes[-1] if len(axes) > 2 else None)

    def axes(self) -> list[str]:
        return super().axes() + [
            axis for axis, own in ((self.x, COSTS), (self.panels, [AT])) if axis and axis not in own
        ]

    def curves(self, cell: Cell) -> list[str]:
        cost = [self.x] if self.x in COSTS and self.x != ROUND else []
        return [*(self._asked_metrics() or HEADLINES), *cost] if self._follows_runs else []

    def _asked_metrics(self) -> list[str]:
        return [self.y] if isinstance(self.y, str) else self.y or []

    def _draw(self, results: Results) -> Drawing:
        shown = at_shares(results, self.at) if self.at else results
        measured = {key for trials in results.values() for trial in trials for key in trial.last}
        metrics = self._asked_metrics() or [metric for metric in HEADLINES if metric in measured | {"loss"}]
        line_axes = [axis for axis in varying_axes(shown) if axis not in (self.x, self.panels)]
        names = list(grouped(shown, line_axes))
        if len(names) > style.MOST_LINES:
            raise Undrawable(f"it would take more than {style.MOST_LINES} lines; narrow it with `where` or `panels`")
        columns = grouped(shown, [self.panels] if self.panels in varying_axes(shown) else [])
        places = self._places(results)
        width, height = BYTES_PANEL_INCHES if self.x == BYTES else style.PANEL_INCHES
        legend_inches = 0 if self.slopes_from is None else LEGEND_LINE_INCHES * len(names)
        canvas, grid = style.panels(len(metrics), len(columns), self.title, (width, height + legend_inches))
        drawing, legend, levels = Drawing(canvas), dict[str, Any](), False
        for row, metric in enumerate(metrics):
            require_metric(results, metric)
            for column, (title, panel) in enumerate(columns.items()):
                axes, entries = grid[row * len(columns) + column], {}
                lines = {name: self._line(each, metric, places) for name, each in grouped(panel, line_axes).items()}
                for name, line in lines.items():
                    index, joined = names.index(name), all(map(is_number, places))
                    handle = plot(axes, line if joined else line.beside_others(index, len(names)), index, joined)
                    if slope := self._fit(line, places):
                        drawing.slopes.append({"panel": title, "line": name, "x": self.x, "y": metric} | slope)
                        name = f"{name}{': ' * bool(name)}slope {slope['slope']:z.2f}"
                    entries[style.literal(name)] = handle
                mark_lost(axes, {names.index(name): line for name, line in lines.items()})
                self._scale(axes, list(lines.values()), places)
                self._show_units(axes, metric)
                levels |= any(line.level for line in lines.values())
                style.entitle(axes, "" if row else title)
                axes.set_xlabel(style.literal(self._name(self.x)) if row == len(metrics) - 1 else "")
                axes.set_ylabel("" if column else style.literal(self._name(metric)))
                if self.slopes_from is None:
                    legend |= entries
                elif any(entries):
                    _legend_below(axes, entries)
        if any(legend):
            canvas.legend(legend.values(), legend, loc="outside right center", fontsize=9, frameon=False)
        style.caption(canvas, self._caption(results, metrics, levels))
        return drawing

    def _caption(self, results: Results, metrics: list[str], levels: bool) -> str:
        text = style.describe_average(results, metrics, self.average, ", ± one standard error")
        if self.at:
            moments = name_moments(results, self.at)
            text += f" Taken {'' if len(moments) > 1 else f'({moments[0]}) '}at the nearest measured round."
        if levels:
            text += " A dashed level is the final value of runs that sent nothing."
        return text + (f" Slopes are fitted from {self.slopes_from:,g} on." if self.slopes_from else "")

    def _places(self, results: Results) -> dict[str, float]:
        """Where each label lies along x."""
        labels = [] if self.x in COSTS else list(dict.fromkeys(cell.labels[self.x] for cell in results))
        numeric = all(map(is_number, labels))
        return {label: float(label) if numeric else index for index, label in enumerate(labels)}

    def _line(self, results: Results, metric: str, places: dict[str, float]) -> Line:
        if self.x in COSTS:
            (trials,) = results.values()
            return self._curve(trials, metric)
        by_place = {places[cell.labels[self.x]]: trials for cell, trials in results.items()}
        points = [(x, final_estimate(by_place[x], metric, self.average)) for x in sorted(by_place)]
        return Line.through(points, {x: count_lost(trials, metric) for x, trials in by_place.items()})

    def _curve(self, trials: list[Trial], metric: str) -> Line:
        by_round, lost = curve_estimates(trials, metric, self.average), count_lost(trials, metric)
        end = max((trial.last.get(self.x, 1) for trial in trials), default=1)
        if self.x == BYTES and not end:
            return Line.through([], {math.inf: lost}, level=final_estimate(trials, metric, self.average))
        spent = curve_estimates(trials, self.x, "mean")
        points = [(round if self.x == ROUND else spent[round].value, y) for round, y in sorted(by_round.items())]
        return Line.through([(x, y) for x, y in points if x or self._x_scale != "log"], {end: lost})

    @property
    def _x_scale(self) -> style.Scale | None:
        return self.x_scale or ("log" if self.x == BYTES or self.slopes_from is not None else None)

    def _fit(self, line: Line, places: dict[str, float]) -> dict[str, Any] | None:
        if self.slopes_from is None or not all(map(is_number, places)):
            return None
        used = (line.x >= self.slopes_from) & (line.x > 0) & (line.y > 0)
        if used.sum() < 2:
            return None
        x, y = line.x[used], line.y[used]
        slope, _ = np.polyfit(np.log(x), np.log(y), 1)
        return {"slope": round(float(slope), 4), "from": x[0], "to": x[-1], "points": len(x)}

    def _scale(self, axes: Axes, lines: list[Line], places: dict[str, float]) -> None:
        fitted: style.Scale | None = None if self.slopes_from is None else "log"
        xs = [x for line in lines for x in (*line.x, *line.lost) if math.isfinite(x)]
        ys = [y for line in lines for y in ([line.level.value] if line.level else line.y) if math.isfinite(y)]
        axes.set_xscale(style.choose_scale(self._x_scale, xs))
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

    def _show_units(self, axes: Axes, metric: str) -> None:
        if metric == DIVERGED:
            axes.set(yscale="linear", ylim=(-0.04, 1.04))
        style.show_units(axes.xaxis, self.x)
        style.show_units(axes.yaxis, metric)


def _legend_below(axes: Axes, entries: dict[str, Any]) -> None:
    axes.legend(entries.values(), entries, loc="upper center", bbox_to_anchor=(0.5, -0.2), fontsize=8.5, frameon=False)
