"""A comparison as one HTML file that needs no network and runs no script."""

from peermix.comparison.comparison import Comparison
from peermix.comparison.figures import bare_panel, caption, overview
from peermix.comparison.runs import Run, short_names
from peermix.comparison.tables import readable_tables
from peermix.results.figures import Drawing, inline_svg
from peermix.results.metrics import headline, metric
from peermix.results.pages import describe_fault, render
from peermix.sweeps.figures.base import Undrawable
from peermix.sweeps.figures.style import MOST_LINES, look

MOST_RUNS_LISTED = 200
MOST_FAULTS_LISTED = 5
DASHES = {"-": "none", "--": "7 3", ":": "2 3", "-.": "8 3 2 3"}


def as_html(comparison: Comparison) -> str:
    groups, metrics = comparison.groups, list(comparison.metrics)
    try:
        figures, note = _figures(comparison), caption(comparison, metrics)
    except Undrawable as reason:
        figures, note = [], f"There is no figure: {reason}."
    looks = map(look, range(len(groups))) if comparison.x and len(groups) <= MOST_LINES else ()
    labels = {run: group.label for group in groups for run in group.runs}
    # A sweep may have a million runs, and only its bad ones need a line.
    runs = [run for run in comparison.runs if comparison.x or not run.finished]
    listed = sorted(runs, key=lambda run: run.finished and not run.faults)[:MOST_RUNS_LISTED]
    folders = short_names([run.folder for run in listed]) if listed else []
    return render(
        "comparison.html.jinja",
        title=comparison.title,
        extent=comparison.extent,
        groups=groups,
        swatches=[(each["color"], DASHES[each["linestyle"]]) for each in looks],
        figures=figures,
        note=note,
        tables=[table.narrowed() for table in readable_tables(comparison, metrics)],
        troubles={group.troubles for group in groups} - {""},
        runs=[(labels[run], folder, run, _remarks(run)) for run, folder in zip(listed, folders, strict=True)],
        unlisted=len(runs) - len(listed),
    )


def _figures(comparison: Comparison) -> list[Drawing]:
    metrics = comparison.metrics
    if not comparison.x or not metrics:
        canvas = overview(comparison, metrics if comparison.chosen else headline(metrics), captioned=False)
        return [Drawing("Final values", "", inline_svg(canvas, "figure-"))]
    drawings = []
    for index, key in enumerate(metrics):
        canvas = bare_panel(comparison, key)
        note = "log scale" if canvas.axes[0].get_yscale() == "log" else ""
        drawings.append(Drawing(metric(key).title, note, inline_svg(canvas, f"figure{index}-")))
    return drawings


def _remarks(run: Run) -> str:
    remarks = [run.error, *map(describe_fault, run.faults[:MOST_FAULTS_LISTED])]
    return "; ".join(filter(None, remarks)) + "; …" * (len(run.faults) > MOST_FAULTS_LISTED)
