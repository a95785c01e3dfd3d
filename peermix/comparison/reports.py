"""Writes a comparison in the format that its file's name asks for."""

import os
from collections.abc import Callable, Sequence
from pathlib import Path

lazy from matplotlib import rc_context
lazy from matplotlib.backends.backend_pdf import PdfPages

from peermix.comparison.comparison import Comparison
from peermix.comparison.latex import as_latex
from peermix.comparison.runs import is_sweep, result_folders
from peermix.comparison.tables import numeric_rows, readable_tables
from peermix.errors import InputError
from peermix.results.folder import FILES, SPEC, ResultFolder, WriteError
from peermix.results.metrics import headline
from peermix.sweeps.figures.base import TRUE_TYPE, Drawing, Undrawable
from peermix.sweeps.folder import RESULTS, SLOPES
from peermix.sweeps.tables import write_rows
lazy from peermix.comparison.figures import overview, table_page
lazy from peermix.comparison.page import as_html


def write_report(
    folders: Sequence[Path], out: Path, against: str = "rounds", metrics: Sequence[str] = (), labels: Sequence[str] = ()
) -> Comparison:
    """Replaces an earlier report, but no file of a run or a sweep."""
    if not (write := _WRITERS.get(out.suffix.lower())):
        raise InputError(f"--out {out}: the name chooses the format, so end it in .html, .pdf, .png, .csv or .tex")
    comparison = Comparison.of(result_folders(folders), against, metrics, labels)
    _spare_inputs(comparison, out)
    try:
        out.parent.mkdir(parents=True, exist_ok=True)
        with ResultFolder(out.parent).replacing(out.name) as path:
            write(comparison, path)
    except Undrawable as reason:
        raise InputError(f"cannot draw {out}: {reason}. A .html, .csv or .tex report has the tables") from None
    except WriteError as error:
        raise InputError(str(error)) from None
    except OSError as error:
        raise InputError(f"cannot write {out}: {error.strerror}") from None
    return comparison


def _spare_inputs(comparison: Comparison, out: Path) -> None:
    target = Path(os.path.realpath(out))
    folder, name = target.parent, target.name.lower()
    of_run = (folder / SPEC).exists() and name in FILES
    # A sweep's figures may have any name, and come in pairs.
    is_figure = target.suffix in (".png", ".pdf") and all(target.with_suffix(end).exists() for end in (".png", ".pdf"))
    if of_run or (is_sweep(folder) and (is_figure or name in (RESULTS, SLOPES))):
        raise InputError(f"--out {out}: that is one of the results in {folder}; choose another name")
    if any(str(target) in group.runs[0].settings.values() for group in comparison.groups):
        raise InputError(f"--out {out}: a run read its data from that file; choose another name")


def _main_metrics(comparison: Comparison) -> list[str]:
    """Paper is narrower than a page that scrolls."""
    return list(comparison.metrics) if comparison.chosen else headline(comparison.metrics)


def _write_html(comparison: Comparison, path: Path) -> None:
    path.write_text(as_html(comparison), encoding="utf-8")


def _write_png(comparison: Comparison, path: Path) -> None:
    Drawing(overview(comparison, _main_metrics(comparison))).save(path, "png")


def _write_pdf(comparison: Comparison, path: Path) -> None:
    """The figure has the first page to itself, which is the one that LaTeX includes."""
    metrics = _main_metrics(comparison)
    canvases = [overview(comparison, metrics), *map(table_page, readable_tables(comparison, metrics))]
    with rc_context(TRUE_TYPE), PdfPages(path) as pages:
        for canvas in canvases:
            pages.savefig(canvas, bbox_inches="tight")


def _write_csv(comparison: Comparison, path: Path) -> None:
    write_rows(path, numeric_rows(comparison))


def _write_latex(comparison: Comparison, path: Path) -> None:
    path.write_text(as_latex(readable_tables(comparison, _main_metrics(comparison))), encoding="utf-8")


_WRITERS: dict[str, Callable[[Comparison, Path], None]] = {
    ".html": _write_html,
    ".htm": _write_html,
    ".pdf": _write_pdf,
    ".png": _write_png,
    ".csv": _write_csv,
    ".tex": _write_latex,
}
