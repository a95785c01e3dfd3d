"""A comparison on canvases: all panels together for a paper, one a canvas for a page, and its tables."""

import math
import textwrap
from collections.abc import Sequence

from matplotlib.axes import Axes
from matplotlib.figure import Figure as Canvas
from matplotlib.lines import Line2D

from peermix.comparison.comparison import Comparison
from peermix.comparison.curves import BYTES, draw_curves, draw_finals
from peermix.comparison.tables import Table
from peermix.results.metrics import metric
from peermix.sweeps.figures import style
from peermix.sweeps.figures.base import Undrawable

MOST_COLUMNS = 3
MOST_DOTS = 60
LINE_INCHES = 0.22
LABEL_CHARACTERS = 48
PAGE_PANEL_INCHES = (4.4, 2.2)


def overview(comparison: Comparison, metrics: Sequence[str], captioned: bool = True) -> Canvas:
    _require_drawable(comparison, metrics)
    groups, rows = comparison.groups, math.ceil(len(metrics) / MOST_COLUMNS)
    columns, (width, height) = math.ceil(len(metrics) / rows), style.PANEL_INCHES
    legends = [_wrapped(group.legend) for group in groups]
    needed = LINE_INCHES * sum(1 + legend.count("\n") for legend in legends)
    canvas, grid = style.panels(rows, columns, None, (width, max(height, needed / rows) if comparison.x else needed))
    canvas.set_figwidth(canvas.get_figwidth() + min(LABEL_CHARACTERS, max(map(len, legends))) / 15)
    for number, (axes, key) in enumerate(zip(grid, metrics, strict=False)):
        _draw(axes, comparison, key)
        (axes.set_ylabel if comparison.x else axes.set_xlabel)(style.literal(metric(key).title))
        if not comparison.x and number % columns == 0:
            axes.set_yticklabels(legends)
    for axes in grid[len(metrics) :]:
        axes.remove()
    if comparison.x:
        handles = [Line2D([], [], linewidth=2, **style.look(index)) for index in range(len(groups))]
        canvas.legend(handles, legends, loc="outside right center", fontsize=9, frameon=False)
    if captioned and (text := caption(comparison, metrics)):
        style.caption(canvas, text)
    return canvas


def bare_panel(comparison: Comparison, key: str) -> Canvas:
    """It holds no text of the user's."""
    _require_drawable(comparison, [key])
    canvas, (axes,) = style.panels(1, 1, None, PAGE_PANEL_INCHES)
    canvas.set_layout_engine("none")  # automatic layout would draw it all twice
    axes.set_position((0.13, 0.17, 0.83, 0.78))
    _draw(axes, comparison, key)
    return canvas


def caption(comparison: Comparison, metrics: Sequence[str]) -> str:
    runs, x = comparison.runs, comparison.x
    applies = {
        f"Means over the seeds that finished, with {'bands' if x else 'bars'} of one standard error.": (
            comparison.averaged
        ),
        "A thin line that ends in × is a run that did not finish.": x and not all(run.finished for run in runs),
        "▽ marks a fault.": any(run.faults for run in runs),
        "A dashed level is the final value of runs that sent nothing.": (
            x == BYTES and any(run.finished and not run.last.get(BYTES) for run in runs)
        ),
        "A distance of 0 is not drawn.": x
        and any(run.last.get(key) == 0 for run in runs for key in metrics if metric(key).logarithmic),
    }
    return " ".join(filter(applies.get, applies))


def table_page(table: Table) -> Canvas:
    cells = [[f"  {style.literal(text)}  " for text in row] for row in (table.header, *table.rows)]
    canvas = Canvas(figsize=(8, LINE_INCHES * 1.2 * len(cells)))
    axes = canvas.add_axes((0, 0, 1, 1))
    axes.set_axis_off()
    axes.set_title(f"{table.title}. {table.note}", fontsize=10)
    drawn = axes.table(cells, loc="center", edges="open")
    drawn.auto_set_font_size(False)
    drawn.set_fontsize(9)
    drawn.auto_set_column_width(range(len(table.header)))
    for (row, column), cell in drawn.get_celld().items():
        cell.set(height=1 / len(cells), linewidth=0.6)
        cell.visible_edges = "" if row else "B"
        cell.set_text_props(ha="left" if column < table.text_columns else "right")
        cell.PAD = 0
    return canvas


def _draw(axes: Axes, comparison: Comparison, key: str) -> None:
    if comparison.x:
        draw_curves(axes, comparison.groups, comparison.x, key)
        axes.set_xlabel("Seconds" if comparison.x == "seconds" else metric(comparison.x).title)
    else:
        draw_finals(axes, comparison.groups, key)


def _require_drawable(comparison: Comparison, metrics: Sequence[str]) -> None:
    count = len(comparison.groups)
    if not metrics:
        raise Undrawable("these runs recorded no metrics")
    if comparison.x and count > style.MOST_LINES:
        raise Undrawable(f"{count} lines are more than the {style.MOST_LINES} that can be told apart; give fewer runs")
    if count > MOST_DOTS:
        raise Undrawable(f"{count} specs are more than the {MOST_DOTS} that fit a figure; see the sweep's own figures")


def _wrapped(text: str) -> str:
    return style.literal(textwrap.fill(text, LABEL_CHARACTERS))
