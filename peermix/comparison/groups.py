"""Runs that differ only in their seed, and what tells such groups apart."""

from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from itertools import takewhile

from peermix.comparison.runs import Run, short_names
from peermix.results.metrics import is_finite
from peermix.sweeps.figures.averages import Estimate, estimate
from peermix.sweeps.labels import labels_of

ABSENT = "–"

Differences = dict[str, list[str]]  # for each key of the specs that is not the same in all groups, its value in each


@dataclass(frozen=True)
class Group:
    label: str
    runs: Sequence[Run]

    @property
    def finished(self) -> list[Run]:
        return [run for run in self.runs if run.finished]

    @property
    def troubles(self) -> str:
        """Empty if every run finished without a fault."""
        counts = Counter(run.status for run in self.runs if not run.finished)
        counts += Counter("degraded" for run in self.runs if run.faults)
        if len(self.runs) == 1:
            return ", ".join(counts)
        return ", ".join(f"{count} of {len(self.runs)} {word}" for word, count in counts.items())

    @property
    def status(self) -> str:
        return self.troubles or "finished"

    @property
    def legend(self) -> str:
        return f"{self.label} ({self.troubles})" if self.troubles else self.label

    def final(self, key: str) -> tuple[Estimate, int]:
        """Over the runs that finished, and how many those are. A lone run gives its last row, however it ended."""
        values = [run.last.get(key) for run in (self.runs if len(self.runs) == 1 else self.finished)]
        finite = [value for value in values if is_finite(value)]
        return estimate(finite, "mean"), len(finite)


def group_runs(runs: Sequence[Run]) -> tuple[list[Group], Differences]:
    alike = _split(runs, lambda run: repr(sorted(run.settings.items())))
    parts = [part for same in alike for part in _without_repeated_seeds(same)]
    differences = _differences([part[0] for part in parts])
    return list(map(Group, _labels(parts, differences), parts, strict=False)), differences


def _split[Item](items: Iterable[Item], key: Callable[[Item], Hashable]) -> list[list[Item]]:
    parts: dict[Hashable, list[Item]] = {}
    for item in items:
        parts.setdefault(key(item), []).append(item)
    return list(parts.values())


def _without_repeated_seeds(runs: list[Run]) -> list[list[Run]]:
    """A repetition is no new sample, and averaging it in would shrink the standard error."""
    if len({run.seed for run in runs}) == len(runs):
        return [runs]
    repetition = {run: n for same in _split(runs, lambda run: (run.name, run.seed)) for n, run in enumerate(same)}
    return _split(runs, lambda run: (run.name, repetition[run]))


def _differences(runs: Sequence[Run]) -> Differences:
    differences = {}
    for key in dict.fromkeys(key for run in runs for key in run.settings):
        values = [run.settings.get(key, ABSENT) for run in runs]
        distinct = {repr(value): value for value in values}
        if len(distinct) > 1:
            texts = dict(zip(distinct, labels_of(list(distinct.values())), strict=True))
            differences[key] = [texts[repr(value)] for value in values]
    return differences


def _labels(parts: Sequence[Sequence[Run]], differences: Differences) -> list[str]:
    """Names where they differ; among groups of one name, settings; failing that, folders."""
    names = [_shared_name(part) for part in parts]
    labels = list(names)
    for namesakes in _split(range(len(parts)), names.__getitem__):
        for index, telling in _telling_settings(namesakes, differences).items():
            if telling:
                labels[index] = telling if len(namesakes) == len(parts) else f"{names[index]}: {telling}"
    counts, folders = Counter(labels), short_names([part[0].folder for part in parts])
    labels = [f"{label} in {at}" if counts[label] > 1 else label for label, at in zip(labels, folders, strict=True)]
    return [" ".join(label.split()) for label in labels]


def _shared_name(runs: Sequence[Run]) -> str:
    """Of `ring-1` and `ring-2`, `ring`."""
    names = [run.name for run in runs]
    if len(set(names)) == 1:
        return names[0]
    shared = takewhile(lambda letters: len(set(letters)) == 1, zip(*names, strict=False))
    return "".join(letters[0] for letters in shared).rstrip("0123456789 -_.") or names[0]


def _telling_settings(indices: list[int], differences: Differences) -> dict[int, str]:
    """Outer keys first, and each only for the groups that those before it leave alike."""
    said: dict[int, list[str]] = {index: [] for index in indices}
    alike = [indices]
    for key in sorted(differences, key=lambda key: key.count(".")):
        values, finer = differences[key], []
        for some in alike:
            finer += (parts := _split(some, values.__getitem__))
            for index in some if len(parts) > 1 else ():
                said[index].append(_setting(key, values[index]))
        alike = finer
    return {index: ", ".join(texts) for index, texts in said.items()}


def _setting(key: str, value: str) -> str:
    name = key.rpartition(".")[2]
    if value == ABSENT:
        return f"no {name}"
    return value if value[:1].isalpha() and value not in ("true", "false", "none") else f"{name} = {value}"
