"""A table's training, test and probe samples."""

import numpy as np
import torch

from peermix.arrays import Indices, Mask
from peermix.errors import InputError
from peermix.randomness import generator
from peermix.tasks.data.base import Samples
from peermix.tasks.data.csv import Csv
from peermix.tasks.data.tables.encoding import UNKNOWN, Categorical, Encoding, spelled_alike
from peermix.tasks.data.tables.fitting import fit
from peermix.tasks.data.tables.reading import read_table
from peermix.tasks.data.tables.table import Table, key_of, quoted


def load_splits(source: Csv, test_source: Csv | None, numeric_label: bool) -> tuple[Samples, Samples]:
    if not (label := source.label):
        raise InputError(f"task.data.label: is required, to name the column of {source.path} that is to be predicted")
    train = read_labelled(source, label)
    if test_source:
        encoding = fit(train, label, source, numeric_label)
        test = read_like(test_source, source, encoding, test_source.label or label)
    else:
        train, test = set_test_aside(train, label, numeric_label, source)
        encoding = fit(train, label, source, numeric_label)
    return encoded(train, encoding), encoded(test, encoding)


def read_labelled(source: Csv, label: str) -> Table:
    if key_of(label) in map(key_of, source.ignore):
        raise InputError(f"task.data.ignore: lists the label, {quoted(label)}")
    return _labelled(read_table(source, label), label, source)


def set_test_aside(table: Table, label: str, numeric_label: bool, source: Csv) -> tuple[Table, Table]:
    held_out = _hold_out(_strata(table, label, numeric_label, source), source)
    return table.rows(~held_out), table.rows(held_out)


def load_inputs(other: Csv, source: Csv, encoding: Encoding) -> Samples:
    inputs = encoding.inputs(read_like(other, source, encoding, label=None))
    return Samples(inputs, torch.zeros(len(inputs), dtype=torch.int64), encoding.classes, peak=1, ready=True)


def encoded(table: Table, encoding: Encoding) -> Samples:
    return Samples(encoding.inputs(table), encoding.labels(table), encoding.classes, 1, ready=True, encoding=encoding)


def _labelled(table: Table, label: str, source: Csv) -> Table:
    column = table[label]
    if (filled := column.filled).all():
        return table
    if not filled.any():
        raise InputError(f"{table.path}: the label {quoted(column.name)} has no values")
    if not source.skip_unlabelled:
        problem = f"the label is missing here, and in {np.count_nonzero(~filled):,} of {len(table):,} rows in all"
        raise column.refusal("", f"{problem}; complete or remove them, or set `skip_unlabelled: true`")
    return table.rows(filled)


def read_like(other: Csv, source: Csv, encoding: Encoding, label: str | None) -> Table:
    """Another file's rows, under the training file's names. Its cells mean what they mean there."""
    names = [feature.name for feature in encoding.features]
    missing = source.missing if other.missing is None else other.missing
    other = other.replace(label=label, missing=missing, categorical=source.categorical)
    table = read_table(other, label or names[0], wanted=[*names, label] if label else names)
    if label:
        table = _labelled(table, label, other if other.skip_unlabelled else source)
        table.columns[key_of(encoding.label.name)] = table[label]
    for feature in encoding.features:
        if isinstance(feature, Categorical):
            _require_known_categories(table, feature, encoding.match_case)
    return table


def _require_known_categories(table: Table, feature: Categorical, match_case: bool) -> None:
    """A few new categories are usual. Mostly new ones are another spelling, and would make the column useless."""
    column = table[feature.name]
    unknown = column.filled & (feature.numbered(table, match_case) == UNKNOWN)
    if unknown.sum() > max(2, column.filled.sum() / 2):
        text, known = column.texts[column.codes[unknown.argmax()]], ", ".join(map(quoted, feature.categories[:5]))
        problem = f"most values, such as {quoted(text)}, are not among the training file's, such as {known}"
        raise column.refusal(text, f"{problem}; spell them alike, or list the column under `ignore`")


def _strata(table: Table, label: str, numeric_label: bool, source: Csv) -> Indices:
    """Each row's class, numbered by first appearance, so that its spelling changes nothing."""
    if numeric_label:
        return np.zeros(len(table), dtype=np.int64)
    column, numbers = table[label], dict[str, int]()
    names = (text if source.match_case else text.casefold() for text in spelled_alike(column, table.decimal))
    return np.array([numbers.setdefault(name, len(numbers)) for name in names])[column.codes]


def _hold_out(strata: Indices, source: Csv) -> Mask:
    """An equal share of each class, drawn at random. Every class keeps a training row."""
    shuffled = generator(source.seed, "test share").permutation(len(strata))
    order = shuffled[np.argsort(strata[shuffled], kind="stable")]
    chosen = np.diff(np.floor(np.arange(len(order) + 1) * source.test_share + 0.5)) > 0
    kept = np.bincount(strata[order], weights=~chosen)
    chosen[np.searchsorted(strata[order], np.flatnonzero(kept == 0))] = False
    held_out = np.zeros(len(order), dtype=bool)
    held_out[order[chosen]] = True
    if not held_out.any():
        raise InputError(
            f"{source.path}: a `test_share` of {source.test_share} leaves none of its {len(order):,} rows to test on, "
            "while each class keeps one to train on; is `label` the right column?"
        )
    return held_out
