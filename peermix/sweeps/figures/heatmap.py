"""One metric over two axes of the grid."""

import math
from typing import Any

import numpy as np
lazy from matplotlib import colormaps
lazy from matplotlib.axes import Axes
lazy from matplotlib.cm import ScalarMappable
lazy from matplotlib.colors import LogNorm, Normalize

from peermix.sweeps.cell import Results, varying_axes
from peermix.sweeps.figures import style
from peermix.sweeps.figures.averages import Average, count_lost, final_estimate
from peermix.sweeps.figures.base import Drawing, Figure, Undrawable, grouped, require_metric

TILE_INCHES = (0.68, 0.42)
MOST_TILES = 50  # along either axis


class Heatmap(Figure):
    """Any further axis makes panels."""

    kind: str = "heatmap"
    rows: str
    columns: str
    metric: str
    average: Average = "mean"
    scale: style.Scale | None = None
    limits: tuple[float, float] | None = None  # of the colours; the numbers are always written out

    def axes(self) -> list[str]:
        return [*super().axes(), self.rows, self.columns]

    def _draw(self, results: Results) -> Drawing:
        require_metric(results, self.metric)
        rows, columns = (list(dict.fromkeys(c.labels[axis] for c in results)) for axis in (self.rows, self.columns))
        if max(len(rows), len(columns)) > MOST_TILES:
            raise Undrawable(f"it would be more than {MOST_TILES} tiles across; narrow it with `where`")
        panels = grouped(results, [axis for axis in varying_axes(results) if axis not in (self.rows, self.columns)])
        inches = TILE_INCHES[0] * len(columns) + 1.4, TILE_INCHES[1] * len(rows) + 0.9
        canvas, grid = style.panels(len(panels), 1, self.title, inches)
        values = {cell: final_estimate(trials, self.metric, self.average).value for cell, trials in results.items()}
        colouring = self._colouring([value for value in values.values() if math.isfinite(value)])
        for axes, (title, panel) in zip(grid, panels.items(), strict=True):
            tiles = np.full((len(rows), len(columns)), math.nan)
            for cell, trials in panel.items():
                row, column = rows.index(cell.labels[self.rows]), columns.index(cell.labels[self.columns])
                tiles[row, column] = value = values[cell]
                lost = count_lost(trials, self.metric)
                lines = [_short(value)] * math.isfinite(value) + [f"×{lost}"] * bool(lost)
                ink = "white" if math.isfinite(value) and _is_dark(colouring.to_rgba(value)) else "black"
                axes.text(column, row, "\n".join(lines), color=ink, ha="center", va="center", size=8)
            edges = np.arange(len(columns) + 1) - 0.5, np.arange(len(rows) + 1) - 0.5
            axes.pcolormesh(*edges, tiles, cmap=colouring.cmap, norm=colouring.norm, edgecolors="white", linewidth=1)
            self._label(axes, rows, columns)
            style.entitle(axes, title)
        bar = canvas.colorbar(colouring, ax=grid, aspect=30, pad=0.02, extend="both" if self.limits else "neither")
        bar.set_label(style.literal(self._name(self.metric)))
        style.plain_log_ticks(bar.ax.yaxis)
        bar.ax.tick_params(labelsize=8.5)
        style.caption(canvas, style.describe_average(results, [self.metric], self.average))
        return Drawing(canvas)

    def _colouring(self, values: list[float]) -> Any:
        span = np.clip(self.limits or values or [0, 1], -style.LARGEST_DRAWN, style.LARGEST_DRAWN).tolist()
        norm = LogNorm if style.choose_scale(self.scale, span) == "log" else Normalize
        palette = "viridis" if "accuracy" in self.metric else "viridis_r"  # dark is bad
        return ScalarMappable(norm(min(span), max(span), clip=True), colormaps[palette].with_extremes(bad="#dddddd"))

    def _label(self, axes: Axes, rows: list[str], columns: list[str]) -> None:
        axes.set_xticks(range(len(columns)), map(style.literal, columns), rotation=35, ha="right")
        axes.set_yticks(range(len(rows)), map(style.literal, rows))
        axes.set(xlabel=style.literal(self._name(self.columns)), ylabel=style.literal(self._name(self.rows)))
        axes.invert_yaxis()
        axes.tick_params(length=0)
        axes.spines[:].set_visible(False)


def _short(value: float) -> str:
    mantissa, _, exponent = f"{value:.3g}".partition("e")
    return f"{float(mantissa):.2g}e{int(exponent)}" if exponent else mantissa


def _is_dark(colour: tuple[float, ...]) -> bool:
    red, green, blue, _ = colour
    return 0.3 * red + 0.6 * green + 0.1 * blue < 0.5
