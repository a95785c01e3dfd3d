"""One metric of all groups, drawn into one panel."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.ticker import MaxNLocator

from peermix.comparison.groups import Group
from peermix.comparison.runs import Run
from peermix.results.formats import format_number, format_percent
from peermix.results.metrics import is_finite, metric
from peermix.sweeps.figures import style
from peermix.sweeps.figures.averages import estimate
from peermix.sweeps.figures.line import Line, plot

MOST_POINTS = 600
BYTES = "bytes_sent"
FAULT: dict[str, Any] = {"marker": "v", "markersize": 6, "markerfacecolor": "white", "linestyle": ""}
END: dict[str, Any] = {"marker": "x", "markersize": 7, "markeredgewidth": 1.6, "linestyle": "", "clip_on": False}


def draw_curves(axes: Axes, groups: Sequence[Group], x: str, y: str) -> None:
    """Finished runs are averaged. Each of the others is a thin line that ends in a cross."""
    x_scale = _x_scale(groups, x)
    means = [_line(group.finished, x, y, x_scale) for group in groups]
    unfinished = [(index, run) for index, group in enumerate(groups) for run in group.runs if not run.finished]
    strays = [_line([run], x, y, x_scale) for _, run in unfinished]
    # A run that blows up may leave the panel, or it would flatten all others.
    sound = [*means, *(line for line, (_, run) in zip(strays, unfinished, strict=True) if run.status != "diverged")]
    heights = _heights(sound) or _heights(strays)
    axes.set_xscale(x_scale)
    axes.set_yscale(style.choose_scale("log" if metric(y).logarithmic else _asked_scale(y), heights))
    for index, line in enumerate(means):
        plot(axes, line, index, joined=True)
    if heights:
        axes.update_datalim([(1, min(heights)), (1, max(heights))], updatex=False)
        axes.autoscale_view()
    low, high = axes.set_ylim(axes.get_ylim())
    for line, (index, _) in zip(strays, unfinished, strict=True):
        _draw_stray(axes, line, index, low, high)
    for index, group in enumerate(groups):
        for run in group.runs:
            if run.faults and any(is_finite(row.get(y)) for row in run.rows):
                _mark_faults(axes, run, x, index)
    _label_ticks(axes.xaxis, x)
    _label_ticks(axes.yaxis, y)
    axes.grid(color=style.GRID)
    axes.set_axisbelow(True)


def draw_finals(axes: Axes, groups: Sequence[Group], key: str) -> None:
    """A dot for each group, from the top down."""
    finals = np.array([group.final(key)[0] for group in groups]).clip(-style.LARGEST_DRAWN, style.LARGEST_DRAWN)
    finals[[not group.finished for group in groups]] = math.nan
    values, errors = finals.T
    axes.set_xscale(style.choose_scale(_asked_scale(key), values[np.isfinite(values)].tolist()))
    axes.errorbar(values, range(len(groups)), xerr=errors, fmt="o", markersize=4, capsize=3, color=style.COLOURS[0])
    axes.set_ylim(len(groups) - 0.5, -0.5)
    axes.set_yticks(range(len(groups)), [])
    _label_ticks(axes.xaxis, key)
    axes.grid(color=style.GRID)


def _asked_scale(key: str) -> style.Scale | None:
    return "linear" if metric(key).format is format_percent else None


def _x_scale(groups: Sequence[Group], x: str) -> style.Scale:
    """A logarithm where what the runs spent lies decades apart."""
    return style.choose_scale(None, [end for group in groups for run in group.runs if (end := run.last.get(x))])


def _line(runs: Sequence[Run], x: str, y: str, x_scale: style.Scale) -> Line:
    by_round: dict[int, list[tuple[float, float]]] = {}
    for run in runs:
        for row in run.rows:
            if is_finite(row.get(x)) and is_finite(row.get(y)):
                by_round.setdefault(row["round"], []).append((row[x], row[y]))
    rounds = sorted(by_round)
    shown = sorted({*rounds[:: math.ceil(len(rounds) / MOST_POINTS) or 1], *rounds[-1:]})
    columns = (zip(*by_round[round], strict=True) for round in shown)
    points = [(sum(xs) / len(xs), estimate(ys, "mean")) for xs, ys in columns]
    points = [(spent, mean) for spent, mean in points if mean.value > 0 or not metric(y).logarithmic]
    if x == BYTES and points and all(run.finished and not run.last.get(x) for run in runs):
        return Line.through([], {}, level=points[-1][1])
    return Line.through([(spent, mean) for spent, mean in points if spent or x_scale == "linear"], {})


def _heights(lines: Sequence[Line]) -> list[float]:
    return [float(y) for line in lines for y in ([line.level.value] if line.level else line.y)]


def _draw_stray(axes: Axes, line: Line, index: int, low: float, high: float) -> None:
    if len(line.x):
        axes.plot(line.x, line.y, linewidth=0.8, alpha=0.8, **style.look(index))
        axes.plot(line.x[-1], np.clip(line.y[-1], low, high), **style.look(index) | END)


def _mark_faults(axes: Axes, run: Run, x: str, index: int) -> None:
    """Along the panel's top."""
    after = (next((row for row in run.rows if row["round"] >= fault["round"]), run.last) for fault in run.faults)
    if places := sorted({row[x] for row in after if is_finite(row.get(x))}):
        axes.plot(places, [0.97] * len(places), transform=axes.get_xaxis_transform(), **style.look(index) | FAULT)


def _label_ticks(axis: Axis, key: str) -> None:
    write = format_number if key == "seconds" else metric(key).format
    style.plain_log_ticks(axis)
    if axis.get_scale() == "linear":
        axis.set_major_locator(MaxNLocator(5, steps=[1, 2, 2.5, 5, 10], integer=key == "round"))
    axis.set_major_formatter(lambda value, _: write(value))
