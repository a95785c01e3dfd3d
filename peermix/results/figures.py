"""A run's metrics as SVG figures that can share one HTML page."""

import io
import math
import re
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

lazy from matplotlib.axes import Axes
lazy from matplotlib.figure import Figure
lazy from matplotlib.ticker import MaxNLocator

from peermix.results.formats import format_bytes, format_number
from peermix.results.metrics import VARIANTS, is_finite, measured, metric, split_variant

_COLOURS = ("#3b5bdb", "#d9480f", "#0c8f6b", "#9c36b5")
_DASHES = ("-", "--", ":", "-.")
_INK = "#596275"
_FAULT = "#c98a00"
_GRID = "#e6e9f0"
_MARKED_POINTS = 30
_LARGEST_DRAWABLE = 1e300
_LARGEST_LINEAR = 1e15  # beyond this a run has blown up, and only a logarithm shows how


@dataclass(frozen=True)
class Drawing:
    title: str
    note: str
    svg: str


@dataclass(frozen=True)
class _Plot:
    title: str
    curves: Mapping[str, str]  # a row's key, and its name in the legend
    x: str = "round"
    format_y: Callable[[float], str] = format_number
    logarithmic: bool = False


@dataclass(frozen=True)
class _Scale:
    """Matplotlib overflows near 1e308, so logarithms are taken here and drawn on a linear axis."""

    note: str
    height: Callable[[float], float]
    decade_label: Callable[[float], str] | None = None


def _power_of_ten(exponent: float) -> str:
    return f"{10**exponent:g}" if abs(exponent) <= 3 else f"1e{exponent:.0f}"


_LINEAR = _Scale("", float)
_LOG = _Scale("log scale", lambda y: math.log10(y) if y > 0 else math.nan, _power_of_ten)
_SIGNED_LOG = _Scale(
    "signed log scale",
    lambda y: y / 10 if abs(y) < 10 else math.copysign(math.log10(abs(y)), y),
    lambda height: ("-" if height < 0 else "") + _power_of_ten(abs(height)) if height else "0",
)

_DISTANCES = _Plot("Distance from the optimum", {"sd": "solution (sd)", "od": "objective (od)", "gap": "largest gap"})
_COSTS = (
    _Plot("Bytes sent", {"bytes_sent": "sent"}, format_y=format_bytes),
    _Plot("Loss against bytes", {"loss": "loss"}, x="bytes_sent"),
)


def points(rows: Sequence[Mapping[str, Any]], x: str, y: str) -> tuple[list[float], list[float]]:
    """The two columns, over the rows in which both are finite."""
    kept = [row for row in rows if is_finite(row.get(x)) and is_finite(row.get(y))]
    return [float(row[x]) for row in kept], [float(row[y]) for row in kept]


def draw_figures(rows: Sequence[Mapping[str, Any]], marked_rounds: Collection[int] = ()) -> list[Drawing]:
    """One drawing for each plot that these rows have something for."""
    drawings = []
    for index, plot in enumerate(_plots(measured(rows))):
        curves = {name: points(rows, plot.x, key) for key, name in plot.curves.items()}
        values = [y for _, ys in curves.values() for y in ys]
        if values:
            scale = _choose_scale(plot, values)
            figure = _draw(plot, curves, scale)
            for round in marked_rounds if plot.x == "round" else ():
                figure.axes[0].axvline(round, color=_FAULT, linestyle="--", linewidth=0.8)
            drawings.append(Drawing(plot.title, scale.note, inline_svg(figure, id_prefix=f"figure{index}-")))
    return drawings


def _plots(keys: Sequence[str]) -> list[_Plot]:
    """A plot for each score, which its variants share."""
    families: dict[str, dict[str, str]] = {}
    for key in keys:
        prefix, score = split_variant(key)
        families.setdefault(score, {})[key] = VARIANTS.get(prefix, "mean")
    plots = {}
    for score, curves in families.items():
        shown = metric(score if len(curves) > 1 else next(iter(curves)))
        own = _Plot(shown.title, curves, format_y=shown.format, logarithmic=shown.logarithmic)
        plot = _DISTANCES if score in _DISTANCES.curves else own
        plots[plot.title] = plot
    return [*plots.values(), *_COSTS]


def _choose_scale(plot: _Plot, values: Sequence[float]) -> _Scale:
    if plot.logarithmic and max(values) > 0:
        return _LOG
    if max(map(abs, values)) > _LARGEST_LINEAR:
        return _LOG if min(values) > 0 else _SIGNED_LOG
    return _LINEAR


def _draw(plot: _Plot, curves: Mapping[str, tuple[list[float], list[float]]], scale: _Scale) -> Figure:
    figure = Figure(figsize=(5.4, 3.0))
    axes = figure.add_axes((0.13, 0.15, 0.83, 0.76))  # fixed margins: automatic layout would draw it all twice
    for (name, (xs, ys)), colour, dashes in zip(curves.items(), _COLOURS, _DASHES, strict=False):
        heights = [scale.height(y) for y in ys]
        marker = "o" if sum(map(math.isfinite, heights)) <= _MARKED_POINTS else ""
        places = [min(x, _LARGEST_DRAWABLE) for x in xs]
        if places:
            axes.plot(places, heights, label=name, color=colour, linestyle=dashes, linewidth=1.5, marker=marker, ms=3)
    if len(plot.curves) > 1:
        axes.legend(loc="lower left", bbox_to_anchor=(0, 0.98), ncols=4, frameon=False, fontsize=8, labelcolor=_INK)
    _label_axes(axes, plot, scale)
    return figure


def _label_axes(axes: Axes, plot: _Plot, scale: _Scale) -> None:
    x_label, format_x = metric(plot.x).title.lower(), metric(plot.x).format
    format_y = scale.decade_label or plot.format_y
    if scale.decade_label:
        low, high = axes.dataLim.intervaly
        axes.set_ylim(math.floor(low) - 0.05, math.ceil(high) + 0.05)
    axes.xaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10], integer=True, min_n_ticks=1))
    axes.yaxis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10], integer=bool(scale.decade_label), min_n_ticks=1))
    axes.xaxis.set_major_formatter(lambda value, _: format_x(value))
    axes.yaxis.set_major_formatter(lambda value, _: format_y(value))
    axes.set_xlabel(x_label, color=_INK, fontsize=9)
    axes.tick_params(length=0, pad=5, labelsize=9, labelcolor=_INK)
    axes.grid(color=_GRID)
    axes.spines[:].set_visible(False)


def inline_svg(figure: Figure, id_prefix: str) -> str:
    """Only the <svg> element, without the namespaces that HTML implies, and with ids of its own."""
    buffer = io.StringIO()
    figure.savefig(buffer, format="svg", metadata=dict.fromkeys(("Creator", "Date", "Format", "Type")))
    document = buffer.getvalue()
    element = re.sub(r' xmlns(:\w+)?="[^"]*"', "", document[document.index("<svg") :])
    return re.sub(r'( id="|href="#|url\(#)', rf"\g<1>{id_prefix}", element)
