"""Reads runs from result folders."""

import csv
import json
import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError

from peermix.errors import InputError
from peermix.results.folder import EVENTS, FORMAT, METRICS, SPEC, SUMMARY, ResultFolder
from peermix.results.metrics import is_finite
from peermix.sweeps.folder import RESULTS, STUDY
from peermix.sweeps.labels import is_number

Row = dict[str, Any]


@dataclass(frozen=True, eq=False)
class Run:
    folder: Path
    name: str
    seed: int
    settings: Mapping[str, Any]  # the spec by dotted key, without its name and seed
    status: str
    rows: Sequence[Row]
    error: str | None = None
    faults: Sequence[Row] = ()
    summary: Row = field(default_factory=dict)

    @property
    def last(self) -> Row:
        return self.rows[-1] if self.rows else {}

    @property
    def finished(self) -> bool:
        return self.status == "finished"

    def events(self) -> list[Row]:
        return _read_rows(self.folder, EVENTS)


def is_sweep(folder: Path) -> bool:
    return (folder / STUDY).is_file()


def result_folders(given: Sequence[Path]) -> list[Path]:
    """Each once, in the order given. A folder of result folders stands for those."""
    found: dict[Path, Path] = {}
    for path in given:
        try:
            if not path.is_dir():
                raise InputError(f"{path} is a file, not a result folder" if path.exists() else f"no folder {path}")
            own = is_sweep(path) or (path / SPEC).is_file()
            folders = [path] if own else sorted(spec.parent for spec in path.glob(f"*/{SPEC}"))
        except OSError as error:
            raise InputError(f"cannot read {path}: {error.strerror}") from None
        if not folders:
            raise InputError(f"{path} holds no results: neither it nor a folder in it has a {SPEC}")
        for folder in folders:
            found.setdefault(folder.resolve(), folder)
    return list(found.values())


def short_names(folders: Sequence[Path]) -> list[str]:
    """The ends of their paths, as far as it takes to tell them apart."""
    paths = [folder.resolve() for folder in folders]
    shared = os.path.commonpath([path.parent for path in paths])
    return [path.relative_to(shared).as_posix() for path in paths]


def read_run(folder: Path) -> Run:
    summary = ResultFolder(folder).read_json(SUMMARY)
    if summary.get("format") != FORMAT:
        raise InputError(f"{folder} has format {summary.get('format')}, but this peermix reads format {FORMAT}")
    settings = dict(_flattened(_read_spec(folder / SPEC)))
    name = str(settings.pop("name", None) or summary.get("name") or folder.resolve().name)
    seed, status, faults = settings.pop("seed", 0), str(summary.get("status")), summary.get("faults") or ()
    return Run(folder, name, seed, settings, status, _read_rows(folder, METRICS), summary.get("error"), faults, summary)


def read_sweep(folder: Path) -> list[Run]:
    """Runs with their last rows alone, and their places in the grid as settings."""
    if not (folder / RESULTS).exists():
        raise InputError(f"{folder} is a sweep without a {RESULTS} yet; let it end, or `peermix resume` it")
    try:
        with (folder / RESULTS).open(encoding="utf-8-sig", newline="") as file:
            runs = [_swept(folder, line) for line in csv.DictReader(file, restval="")]
    except OSError, ValueError, TypeError, KeyError, csv.Error:
        raise InputError(f"{folder / RESULTS} is not as the sweep wrote it; `peermix resume` writes it anew") from None
    if not runs:
        raise InputError(f"{folder} is a sweep in which no run has ended; `peermix resume` goes on with it")
    return runs


def _swept(folder: Path, line: dict[str, str]) -> Run:
    columns = list(line)
    axes, metrics = columns[: columns.index("seed")], columns[columns.index("status") + 1 :]
    settings = {axis: line[axis].removeprefix("'") for axis in axes if line[axis]}
    last = {key: float(line[key]) for key in metrics if is_number(line[key])}
    return Run(folder, folder.resolve().name, int(line["seed"]), settings, line["status"], [last], line["error"])


def _read_spec(path: Path) -> Row:
    try:
        spec = YAML(typ="safe", pure=True).load(path.read_bytes())
    except (OSError, YAMLError) as error:
        raise InputError(f"cannot read {path}: {getattr(error, 'strerror', error)}") from None
    if not isinstance(spec, dict):
        raise InputError(f"{path} is not a spec")
    return spec


def _flattened(mapping: Mapping[Any, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """A slot's kind goes by the slot's own name, as a spec may write it."""
    for key, value in mapping.items():
        if isinstance(value, dict):
            yield from _flattened(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}".removesuffix(".kind"), value


def _read_rows(folder: Path, name: str) -> list[Row]:
    rows = []
    for number, line in enumerate(ResultFolder(folder).lines(name), 1):
        try:
            row = json.loads(line)
        except ValueError:
            row = None
        if not isinstance(row, dict) or not is_finite(row.get("round")):
            raise InputError(f"{folder / name}, line {number}: expected a JSON object with a `round`")
        rows.append(row)
    return rows
