"""The look that a sweep's figures share."""

import textwrap
from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any, Literal

lazy from matplotlib.axes import Axes
lazy from matplotlib.axis import Axis
lazy from matplotlib.figure import Figure as Canvas
lazy from matplotlib.ticker import LogLocator, MaxNLocator, NullFormatter

from peermix.results.formats import format_bytes, format_number, format_percent
from peermix.sweeps.cell import Results
from peermix.sweeps.figures.averages import DESCRIPTIONS, DIVERGED, Average
from peermix.sweeps.figures.base import Undrawable

Scale = Literal["linear", "log"]

COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#222222")  # Okabe and Ito's
MARKERS = "osD^v"
DASHES = ("-", "--", ":", "-.")
MOST_LINES = len(COLOURS) * len(DASHES)
GRID = "#e6e9f0"
PANEL_INCHES = (3.6, 2.7)
MOST_PANELS = 48
LARGEST_DRAWN = 1e100  # matplotlib's margins and ticks overflow well before the floats do
LOG_FROM_RATIO = 50
UNITS: dict[str, Callable[[float], str]] = {"bytes_sent": format_bytes, DIVERGED: format_percent}


def look(index: int) -> dict[str, Any]:
    """Of a panel's lines, each of the first `MOST_LINES` has its own."""
    round_of_colours, colour = divmod(index, len(COLOURS))
    return {"color": COLOURS[colour], "linestyle": DASHES[round_of_colours]}


def panels(
    rows: int, columns: int, title: str | None, inches: tuple[float, float] = PANEL_INCHES
) -> tuple[Canvas, list[Axes]]:
    """A canvas, and its panels row by row."""
    if rows * columns > MOST_PANELS:
        raise Undrawable(f"it would take more than {MOST_PANELS} panels; narrow it with `where`")
    canvas = Canvas(figsize=(inches[0] * columns + 1, inches[1] * rows + 0.8), layout="constrained")
    if title:
        canvas.suptitle(literal(title), fontsize=12)
    grid = list(canvas.subplots(rows, columns, squeeze=False).flat)
    for axes in grid:
        axes.tick_params(labelsize=8.5, which="both")
        axes.spines[["top", "right"]].set_visible(False)
    return canvas, grid


def entitle(axes: Axes, title: str) -> None:
    axes.set_title(literal(textwrap.fill(title, 44)), fontsize=10)


def caption(canvas: Canvas, text: str) -> None:
    canvas.supxlabel(textwrap.fill(text, int(15 * canvas.get_figwidth())), fontsize=8.5, color="#444444")


def describe_average(results: Results, metrics: Sequence[str], average: Average, spread: str = "") -> str:
    seeds = max(map(len, results.values()))
    text = f"{DESCRIPTIONS[average]} over {seeds:,} seeds{spread}." if seeds > 1 else "One seed."
    counts = Counter[str](trial.status for trials in results.values() for trial in trials)
    left_out = ("failed",) if set(metrics) == {DIVERGED} else ("diverged", "failed")
    if lost := " and ".join(f"{counts[status]:,} {status}" for status in left_out if counts[status]):
        text += f" Of {counts.total():,} runs, {lost}; they are counted at × and left out of the averages."
    return text


def choose_scale(asked: Scale | None, values: Sequence[float]) -> Scale:
    """A logarithm where it is asked for or helps, unless it would hide a value."""
    if not values or min(values) <= 0:
        return "linear"
    return asked or ("log" if max(values) >= LOG_FROM_RATIO * min(values) else "linear")


def plain_log_ticks(axis: Axis) -> None:
    """0.2 and 50 rather than powers of ten, and more ticks than the decades where there are few of those."""
    if axis.get_scale() == "log":
        low, high = axis.get_view_interval()
        logarithmic = LogLocator(subs=(1, 2, 5) if high < 100 * low else (1,))
        axis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]) if high < 5 * low else logarithmic)
        axis.set_major_formatter(lambda value, _: f"{value:,.0f}" if 1e3 <= value < 1e6 else format_number(value))
        axis.set_minor_formatter(NullFormatter())


def show_units(axis: Axis, metric: str) -> None:
    if format := UNITS.get(metric):
        axis.set_major_formatter(lambda value, _: format(value))


def literal(text: str) -> str:
    """Matplotlib reads what lies between dollar signs as a formula."""
    return text.replace("$", r"\$")
