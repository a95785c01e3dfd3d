"""Where a worker keeps each run's checkpoints."""

import shutil
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from urllib.parse import quote

MOST_LISTED = 10_000


@dataclass(frozen=True)
class Shelf:
    folder: Path
    for_one_run: bool = False  # as in a local cluster, where it lies among the results

    def of(self, run: str) -> Path:
        return self.folder if self.for_one_run else self.folder / (quote(run, safe="").replace(".", "_") or "_")

    def runs(self) -> list[str]:
        found = () if self.for_one_run else self.folder.glob("*")
        return [each.name for each in islice(found, MOST_LISTED) if each.name.isalnum()]

    def discard(self, run: str) -> None:
        shutil.rmtree(self.of(run), ignore_errors=True)
