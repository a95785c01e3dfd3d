"""Every honest agent's first parameter over the rounds, for the first seed of a few cells."""

import math
from typing import ClassVar

import numpy as np
lazy from matplotlib.axes import Axes

from peermix.sweeps.cell import Results, Trial, varying_axes
from peermix.sweeps.figures import style
from peermix.sweeps.figures.base import Drawing, Figure

WIDEST_ROW = 4


class Trajectories(Figure):
    traces: ClassVar[bool] = True

    kind: str = "trajectories"

    def _draw(self, results: Results) -> Drawing:
        varying = varying_axes(results)
        width = min(len({cell.labels[varying[0]] for cell in results}) if varying else 1, WIDEST_ROW)
        height = math.ceil(len(results) / width)
        canvas, grid = style.panels(height, width, self.title)
        for axes in grid[-width:]:
            axes.set_xlabel(style.literal(self._name("round")))
        for axes in grid[::width]:
            axes.set_ylabel(style.literal(self._name("x")))
        # Down the columns, so that each holds one value of the first axis.
        grid = [axes for column in range(width) for axes in grid[column::width]]
        for axes, (cell, trials) in zip(grid, results.items(), strict=False):
            trial = min(trials, key=lambda trial: trial.seed)
            _plot(axes, trial)
            style.entitle(axes, cell.title(varying) + ("" if trial.status == "finished" else f" ({trial.status})"))
        for axes in grid[len(results) :]:
            axes.remove()
        dashed = any(axes.get_legend_handles_labels()[1] for axes in grid)
        style.caption(
            canvas, "A line for each honest agent, under the first seed." + " The optimum is dashed." * dashed
        )
        return Drawing(canvas)


def _plot(axes: Axes, trial: Trial) -> None:
    if not trial.trace:
        return
    rounds, positions = zip(*trial.trace, strict=True)
    drawn = np.clip(positions, -style.LARGEST_DRAWN, style.LARGEST_DRAWN)
    axes.plot(rounds, drawn, color=style.COLOURS[0], linewidth=0.6, alpha=0.5)
    axes.grid(color=style.GRID)
    if trial.optimum is not None:
        axes.axhline(trial.optimum, color=style.COLOURS[1], linestyle="--", linewidth=1.2, label="optimum")
