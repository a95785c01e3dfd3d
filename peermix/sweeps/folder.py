"""A sweep's result folder, and the journal from which it resumes."""

import json
import os
from contextlib import suppress

from peermix.errors import InputError
from peermix.results.folder import SUMMARY, ResultFolder
from peermix.sweeps.cell import Cell, Results, Trial

FORMAT = 1
STUDY, JOURNAL, RESULTS, SLOPES = "study.yaml", "journal.jsonl", "results.csv", "slopes.csv"


class SweepFolder(ResultFolder):
    def files(self) -> list[str]:
        return super().files() + [name for name in (STUDY, JOURNAL, RESULTS, SLOPES) if (self.path / name).exists()]

    def check_resumable(self) -> None:
        files = self.files()
        if STUDY not in files or SUMMARY not in files:
            raise InputError(f"{self.path} holds no run or sweep")
        try:
            found = json.loads((self.path / SUMMARY).read_bytes())["format"]
        except OSError, ValueError, TypeError, KeyError:
            raise InputError(f"{self.path / SUMMARY} is not a sweep's summary") from None
        if found != FORMAT:
            raise InputError(f"{self.path} has format {found}, but this peermix resumes format {FORMAT}")

    def vacate(self) -> None:
        """Undo a start that came to nothing."""
        self.remove(STUDY, JOURNAL, SUMMARY)

    def journal(self, cell: Cell, trials: list[Trial]) -> None:
        self.append(JOURNAL, {"cell": cell.key, "trials": [vars(trial) for trial in trials]})

    def recover(self, cells: list[Cell]) -> Results:
        """The journal's trials of these cells. Failed ones, and lines that a crash tore, are work still to do."""
        lines = self.lines(JOURNAL)
        if (self.path / JOURNAL).exists():
            os.truncate(self.path / JOURNAL, sum(map(len, lines)))
        found: dict[str, dict[int, Trial]] = {cell.key: {} for cell in cells}
        for line in lines:
            with suppress(ValueError, TypeError, KeyError):
                entry = json.loads(line)
                trials = [Trial(**fields) for fields in entry["trials"]]
                found[entry["cell"]] |= {trial.seed: trial for trial in trials if trial.status != "failed"}
        return {cell: [trial for seed, trial in found[cell.key].items() if seed in cell.seeds] for cell in cells}
