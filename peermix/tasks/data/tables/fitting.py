"""Derives an encoding from the training rows."""

import logging
import math
import re

import numpy as np

from peermix.errors import InputError
from peermix.tasks.data.csv import Csv
from peermix.tasks.data.tables.encoding import (
    FEATURE_ADVICE,
    TARGET_ADVICE,
    Categorical,
    Encoding,
    Numeric,
    spelled_alike,
)
from peermix.tasks.data.tables.numbers import holds_numbers, parse, read_numbers
from peermix.tasks.data.tables.table import Column, Table, key_of, quoted

log = logging.getLogger(__name__)

MOST_CATEGORIES, MOST_FEATURES = 1000, 20_000
FEW = 10  # so many distinct values are never suspicious
NAMED_AS_ID = re.compile(r"(^|[\W_])(id|index)$|^unnamed: 0$")


def fit(train: Table, label: str, source: Csv, numeric_label: bool) -> Encoding:
    declared = set(map(key_of, source.categorical))
    features: list[Numeric | Categorical] = []
    for key, column in train.columns.items():
        if key == key_of(label) or not column.filled.any():
            continue
        if key not in declared and holds_numbers(column):
            features.append(_numeric(column, train.decimal, FEATURE_ADVICE))
            warn_of_identifiers(column)
        else:
            if key not in declared:
                _refuse_identifiers(column)
            features.append(fit_categories(column, train.decimal, source.match_case))
    if not features:
        raise InputError(f"{train.path} has no column with values to learn from, beside the label {quoted(label)}")
    if (width := sum(feature.width for feature in features)) > MOST_FEATURES:
        raise InputError(f"{train.path}: its columns make {width:,} features, but the most is {MOST_FEATURES:,}")
    column = train[label]
    if not numeric_label and key_of(label) not in declared:
        _refuse_quantities(column)
    target = _numeric(column, train.decimal, TARGET_ADVICE) if numeric_label else None
    encoding = Encoding(
        tuple(features), target or fit_categories(column, train.decimal, source.match_case), bool(source.match_case)
    )
    if len(encoding.labels(train).unique()) < 2:
        raise InputError(f"{train.path}: {quoted(column.name)} is {quoted(column.texts[0])} in every training row")
    return encoding


def _numeric(column: Column, mark: str, advice: str) -> Numeric:
    """Exact sums, so that workers on different processors agree."""
    values = read_numbers(column, mark, advice)[column.filled]
    if values.min() == values.max():
        return Numeric(column.name, float(values[0]), 1.0)
    mean = math.fsum(values) / len(values)
    return Numeric(column.name, mean, math.sqrt(math.fsum(np.square(values - mean)) / len(values)) or 1.0)


def fit_categories(column: Column, mark: str, match_case: bool | None) -> Categorical:
    kept: dict[str, str] = {}
    for text, spelling in zip(column.texts, spelled_alike(column, mark), strict=True):
        first = kept.setdefault(spelling if match_case else spelling.casefold(), spelling)
        if first != spelling and match_case is None:
            problem = f"{quoted(text)} differs from {quoted(first)} only in case"
            raise column.refusal(text, f"{problem}; set `match_case` to false if they mean the same, or else to true")
    names = [name for name in kept.values() if name]
    if len(names) > MOST_CATEGORIES:
        raise InputError(
            f"{column.path}: {quoted(column.name)} has {len(names):,} different values, but a column may have "
            f"{MOST_CATEGORIES:,} categories; group them, or list it under `ignore`"
        )
    return Categorical(column.name, in_order(names))


def in_order(names: list[str]) -> tuple[str, ...]:
    """Numbers in their order, then texts in the alphabet's, so that the order of the rows changes nothing."""
    values = np.nan_to_num(parse(names, "."), nan=math.inf)
    return tuple(name for *_, name in sorted(zip(values, map(str.casefold, names), names, strict=True)))


def _refuse_identifiers(column: Column) -> None:
    distinct, rows = sum(map(bool, column.texts)), int(column.filled.sum())
    if distinct > max(FEW, rows / 2):
        raise InputError(
            f"{column.path}: {quoted(column.name)} has {distinct:,} different texts in {rows:,} training rows, like an "
            f"ID, a date or free text; add `ignore: [{column.name}]`, or list it under `categorical`"
        )


def warn_of_identifiers(column: Column) -> None:
    """Only a name tells a numeric ID from a measurement, so this is no error."""
    if NAMED_AS_ID.search(key_of(column.name)) and len(column.texts) == len(column) > FEW:
        log.warning("%s: `%s` looks like an ID, but is learned from; `ignore` leaves it out", column.path, column.name)


def _refuse_quantities(label: Column) -> None:
    distinct = len(label.texts)
    if holds_numbers(label) and distinct > max(2 * FEW, len(label) / 10):
        raise InputError(
            f"{label.path}: the label {quoted(label.name)} has {distinct:,} different numbers in {len(label):,} "
            "training rows; predict it with `task.kind: regression`, or list it under `categorical` if they are classes"
        )
