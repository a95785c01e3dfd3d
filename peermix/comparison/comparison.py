"""What a report shows, whatever its format."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

from peermix.comparison.groups import Differences, Group, group_runs
from peermix.comparison.runs import Run, is_sweep, read_run, read_sweep
from peermix.errors import InputError
from peermix.kinds import suggestion
from peermix.results.metrics import COSTS, measured

AGAINST = {"rounds": "round", "seconds": "seconds", "bytes": "bytes_sent"}


@dataclass(frozen=True)
class Comparison:
    groups: Sequence[Group]
    differences: Differences
    metrics: Sequence[str]
    chosen: bool  # whether the user named the metrics, so that none may be left out or added
    x: str | None  # what curves run along; a sweep has only final values

    @classmethod
    def of(cls, folders: Sequence[Path], against: str, metrics: Sequence[str], labels: Sequence[str]) -> Self:
        if against not in {*AGAINST, *COSTS}:
            raise InputError(f"--x {against}: {suggestion(against, AGAINST)}")
        sweep = next(filter(is_sweep, folders), None)
        if sweep and len(folders) > 1:
            raise InputError(f"{sweep} is a sweep, which is reported alone; give either one sweep or runs")
        runs = read_sweep(sweep) if sweep else [read_run(folder) for folder in folders]
        groups, differences = group_runs(runs)
        available = measured(row for run in runs for row in run.rows)
        metrics = list(dict.fromkeys(name.strip() for names in metrics for name in names.split(",")))
        for name in metrics:
            if name not in (known := [*available, *COSTS]):
                raise InputError(f"--metric {name}: no run measured it; {suggestion(name, known)}")
        x = None if sweep else AGAINST.get(against, against)
        return cls(_relabelled(groups, labels), differences, metrics or available, bool(metrics), x)

    @property
    def runs(self) -> list[Run]:
        return [run for group in self.groups for run in group.runs]

    @property
    def title(self) -> str:
        name, *others = {run.name for run in self.runs}
        return "Comparison of runs" if others else name

    @property
    def extent(self) -> str:
        runs, groups = len(self.runs), len(self.groups)
        return f"{runs:,} run{'s' * (runs > 1)}" + f", averaged over seeds into {groups:,}" * (groups < runs)

    @property
    def averaged(self) -> bool:
        return any(len(group.runs) > 1 for group in self.groups)


def _relabelled(groups: list[Group], labels: Sequence[str]) -> list[Group]:
    if not labels:
        return groups
    if len(labels) != len(groups):
        lines = "; ".join(group.label for group in groups[:20])
        raise InputError(f"--label: give one for each of the {len(groups)} lines, not {len(labels)}. They are: {lines}")
    return [replace(group, label=label) for group, label in zip(groups, labels, strict=True)]
