"""How a table's cells become a model's inputs and targets. It is plain data, so it can be saved, sent and compared."""

from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor

from peermix.arrays import Floats, Indices
from peermix.errors import InputError
from peermix.tasks.data.tables.numbers import parse, read_numbers
from peermix.tasks.data.tables.table import Column, Table, quoted

MOST_INPUTS = 50_000_000  # rows times features
FARTHEST = 1e30  # standard deviations; float32 ends soon after
UNKNOWN = -1
FEATURE_ADVICE = "correct it, add it to `missing`, or list the column under `categorical` or `ignore`"
TARGET_ADVICE = "regression predicts a number, and `classification` a text"


@dataclass(frozen=True)
class Numeric:
    name: str
    mean: float
    std: float

    @property
    def width(self) -> int:
        return 1

    def standardized(self, table: Table, advice: str = FEATURE_ADVICE) -> Floats:
        """A missing value counts as the mean."""
        values = read_numbers(table[self.name], table.decimal, advice)
        return np.nan_to_num((values - self.mean) / self.std).clip(-FARTHEST, FARTHEST)


@dataclass(frozen=True)
class Categorical:
    name: str
    categories: tuple[str, ...]

    @property
    def width(self) -> int:
        return len(self.categories)

    def numbered(self, table: Table, match_case: bool) -> Indices:
        """Each row's category, or `UNKNOWN`."""
        column, key = table[self.name], str if match_case else str.casefold
        numbers = {key(category): number for number, category in enumerate(self.categories)}
        found = [numbers.get(key(text), UNKNOWN) for text in spelled_alike(column, table.decimal)]
        return np.array(found, dtype=np.int64)[column.codes]


def spelled_alike(column: Column, mark: str) -> list[str]:
    """Its texts, with one spelling for 1, 01 and 1.0."""
    values = parse(column.texts, mark).tolist()
    pairs = zip(column.texts, values, strict=True)
    return [repr(value + 0).removesuffix(".0") if abs(value) < 2**53 else text for text, value in pairs]


@dataclass(frozen=True)
class Encoding:
    features: tuple[Numeric | Categorical, ...]
    label: Numeric | Categorical
    match_case: bool

    @property
    def classes(self) -> tuple[str, ...]:
        return self.label.categories if isinstance(self.label, Categorical) else ()

    @property
    def unit(self) -> float:
        """What a standardized target's 1 is in the column's own units."""
        return self.label.std if isinstance(self.label, Numeric) else 1.0

    def as_document(self) -> dict[str, Any]:
        def listed(part: Numeric | Categorical) -> dict[str, Any]:
            return {key: list(value) if isinstance(value, tuple) else value for key, value in asdict(part).items()}

        return {"features": list(map(listed, self.features)), "label": listed(self.label)}

    def inputs(self, table: Table) -> Tensor:
        """float32 [rows, features]. A category that is missing or unknown sets none of its column's features."""
        width = sum(feature.width for feature in self.features)
        if len(table) * width > MOST_INPUTS:
            widest = max(self.features, key=lambda feature: feature.width)
            raise InputError(
                f"{table.path}: {len(table):,} rows of {width:,} features are more than {MOST_INPUTS:,} numbers; "
                f"{quoted(widest.name)} alone takes {widest.width:,} features, and could be listed under `ignore`"
            )
        inputs, start = np.zeros((len(table), width), dtype=np.float32), 0
        for feature in self.features:
            if isinstance(feature, Numeric):
                inputs[:, start] = feature.standardized(table)
            else:
                numbers = feature.numbered(table, self.match_case)
                known = np.flatnonzero(numbers != UNKNOWN)
                inputs[known, start + numbers[known]] = 1
            start += feature.width
        return torch.from_numpy(inputs)

    def labels(self, table: Table) -> Tensor:
        """The classes' numbers, or standardized targets in float32."""
        if isinstance(self.label, Numeric):
            return torch.from_numpy(self.label.standardized(table, TARGET_ADVICE).astype(np.float32))
        numbers, column = self.label.numbered(table, self.match_case), table[self.label.name]
        for code in column.codes[numbers == UNKNOWN]:
            known = ", ".join(map(quoted, self.classes[:10]))
            raise column.refusal(
                text := column.texts[code], f"{quoted(text)} is no class of the training rows: {known}"
            )
        return torch.from_numpy(numbers)
