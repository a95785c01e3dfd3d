"""A sweep's results as CSV."""

import csv
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from peermix.sweeps.cell import Cell, Results
from peermix.sweeps.labels import is_number

FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def write_results(path: Path, results: Results) -> None:
    axes = _keys(map(_coordinates, results))
    metrics = _keys(trial.last for trials in results.values() for trial in trials)
    rows = (
        _coordinates(cell) | {"seed": trial.seed, "status": trial.status, "error": trial.error} | trial.last
        for cell, trials in results.items()
        for trial in trials
    )
    _write(path, [*axes, "seed", "status", *metrics, "error"], rows)


def write_rows(path: Path, rows: Sequence[Mapping[str, Any]]) -> None:
    _write(path, _keys(rows), rows)


def _coordinates(cell: Cell) -> dict[str, Any]:
    return ({"part": cell.part} if cell.part else {}) | dict(cell.labels)


def _keys(rows: Iterable[Mapping[str, Any]]) -> list[str]:
    return list(dict.fromkeys(key for row in rows for key in row))


def _write(path: Path, columns: list[str], rows: Iterable[Mapping[str, Any]]) -> None:
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(columns)
        writer.writerows([_inert(row.get(column)) for column in columns] for row in rows)


def _inert(value: Any) -> Any:
    """A leading apostrophe keeps a spreadsheet from running text as a formula."""
    risky = isinstance(value, str) and value.startswith(FORMULA_STARTS) and not is_number(value)
    return f"'{value}" if risky else value
