"""A sweep in its folder: what is done, what is left, and the files that say so."""

from collections import Counter
from typing import Any

from peermix.documents import as_yaml
from peermix.results.folder import SUMMARY
from peermix.results.recorder import versions
from peermix.sweeps.cell import Cell, Trial
from peermix.sweeps.figures.base import Undrawable
from peermix.sweeps.folder import FORMAT, RESULTS, SLOPES, STUDY, SweepFolder
from peermix.sweeps.plan import Plan
from peermix.sweeps.tables import write_results, write_rows

FIGURE_FORMATS = ("png", "pdf")


class Sweep:
    """Whoever makes one holds its folder's lock."""

    def __init__(self, plan: Plan, folder: SweepFolder) -> None:
        self.plan, self.folder = plan, folder
        self.results = folder.recover(plan.cells)
        self.counts = Counter[str](trial.status for trials in self.results.values() for trial in trials)

    def begin(self) -> None:
        self.folder.write_text(STUDY, as_yaml(self.plan.study.as_document()))
        self._summarize("running")

    def pending(self) -> dict[Cell, list[int]]:
        return {cell: sorted({*cell.seeds} - {trial.seed for trial in trials}) for cell, trials in self.results.items()}

    def add(self, cell: Cell, trials: list[Trial]) -> None:
        self.folder.journal(cell, trials)
        self.results[cell] += trials
        self.counts.update(trial.status for trial in trials)

    @property
    def complete(self) -> bool:
        return self.counts.total() == self.plan.runs

    def write_table(self) -> None:
        for trials in self.results.values():
            trials.sort(key=lambda trial: trial.seed)
        with self.folder.replacing(RESULTS) as path:
            write_results(path, self.results)
        self._summarize("stopped" if not self.complete else "failed" if self.counts["failed"] else "finished")

    def draw(self) -> dict[str, str | None]:
        """For each figure's name, why it could not be drawn, or else `None`."""
        problems: dict[str, str | None] = {}
        slopes: list[dict[str, Any]] = []
        for part_name, part in self.plan.study.parts.items():
            results = {cell: trials for cell, trials in self.results.items() if cell.part == part_name}
            for own_name, figure in (part.figures or {}).items():
                name = f"{part_name}-{own_name}" if part_name else own_name
                try:
                    drawing = figure.draw(results)
                except Undrawable as reason:
                    problems[name] = str(reason)
                    continue
                problems[name] = None
                slopes += ({"figure": name} | slope for slope in drawing.slopes)
                for format in FIGURE_FORMATS:
                    with self.folder.replacing(f"{name}.{format}") as path:
                        drawing.save(path, format)
        if slopes:
            with self.folder.replacing(SLOPES) as path:
                write_rows(path, slopes)
        return problems

    def _summarize(self, status: str) -> None:
        runs = {"planned": self.plan.runs} | dict(sorted(self.counts.items()))
        self.folder.write_json(SUMMARY, {"format": FORMAT, "status": status, "runs": runs, "versions": versions()})
