"""Final metrics and the specs' differences as tables: of text for people, and of numbers for programs."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Self

from peermix.comparison.comparison import Comparison
from peermix.comparison.groups import ABSENT, Group
from peermix.results.formats import format_number, format_percent
from peermix.results.metrics import COSTS, metric

MOST_DECIMALS, LARGEST_IN_DECIMALS = 6, 1e6
AVERAGING = "Means over the seeds that finished, ± one standard error."


@dataclass(frozen=True)
class Table:
    title: str
    header: list[str]
    rows: list[list[str]]
    text_columns: int  # the rest are numbers
    note: str = ""
    row_a_group: bool = True  # or else a column

    def narrowed(self) -> Self:
        """With a column for each group, if that makes fewer columns."""
        if not self.row_a_group or len(self.rows) + 1 >= len(self.header):
            return self
        header, *rows = map(list, zip(self.header, *self.rows, strict=True))
        text_columns = len(header) if self.text_columns == len(self.header) else 1
        return replace(self, header=["", *header[1:]], rows=rows, text_columns=text_columns, row_a_group=False)


def readable_tables(comparison: Comparison, metrics: list[str]) -> list[Table]:
    groups, differences, keys = comparison.groups, comparison.differences, _with_costs(comparison, metrics)
    header = ["Run", "Status", "Seeds", *(metric(key).title for key in keys)]
    rows = [[each.label, each.status, str(len(each.runs)), *(_final(each, key) for key in keys)] for each in groups]
    tables = [Table("Final metrics", header, rows, 2, AVERAGING * comparison.averaged)]
    if differences:
        rows = [[group.label, *values] for group, *values in zip(groups, *differences.values(), strict=True)]
        tables.append(Table("Differences between the specs", ["Run", *differences], rows, len(rows[0])).narrowed())
    return tables


def numeric_rows(comparison: Comparison) -> list[dict[str, Any]]:
    rows = []
    for index, group in enumerate(comparison.groups):
        row: dict[str, Any] = {"run": group.label, "name": group.runs[0].name, "status": group.status}
        row |= {"seeds": len(group.runs), "finished": len(group.finished)}
        for key in _with_costs(comparison, list(comparison.metrics)):
            (value, error), count = group.final(key)
            row[key] = (int(value) if key in COSTS and value.is_integer() else value) if count else None
            if comparison.averaged and key != "round":
                row[f"{key}_se"] = error if count > 1 else None
        for key, values in comparison.differences.items():
            row[f"spec.{key}" if key in row else key] = None if values[index] == ABSENT else values[index]
        rows.append(row)
    return rows


def _with_costs(comparison: Comparison, metrics: list[str]) -> list[str]:
    return metrics if comparison.chosen else [*metrics, *COSTS]


def _final(group: Group, key: str) -> str:
    (value, error), count = group.final(key)
    if not count:
        return ABSENT
    write = metric(key).format
    if count == 1 or (key in COSTS and not error):
        return write(value)
    return with_error(value, error, write)


def with_error(value: float, error: float, write: Callable[[float], str]) -> str:
    """Plain numbers and percentages end at the error's second digit."""
    scale, unit = (100, "%") if write is format_percent else (1, "")
    if write in (format_number, format_percent) and error and max(abs(value), error) < LARGEST_IN_DECIMALS:
        decimals = max(0, 1 - math.floor(math.log10(scale * error)))
        if decimals <= MOST_DECIMALS:
            return f"{scale * value:z.{decimals}f}{unit} ± {scale * error:.{decimals}f}{unit}"
    return f"{write(value)} ± {write(float(f'{error:.2g}'))}"
