"""A site's CSV file."""

import io
import re
from pathlib import Path

import numpy as np

from peermix.errors import InputError
from peermix.sites.records import Records, Tellable, public, require_enough, unlisted_class
from peermix.sites.survey import FEWEST_ALIKE, Agreement, Column, Moments, Survey
from peermix.tasks.data.base import Samples
from peermix.tasks.data.csv import Csv
from peermix.tasks.data.site import SiteData
from peermix.tasks.data.tables.encoding import FEATURE_ADVICE, TARGET_ADVICE, UNKNOWN, Categorical, Encoding, Numeric
from peermix.tasks.data.tables.fitting import fit_categories, warn_of_identifiers
from peermix.tasks.data.tables.layout import early_rows, find_header
from peermix.tasks.data.tables.numbers import holds_numbers, read_numbers
from peermix.tasks.data.tables.reading import read_table, read_text
from peermix.tasks.data.tables.splits import encoded, read_labelled, read_like, set_test_aside
from peermix.tasks.data.tables.table import key_of, quoted

MOST_HARMLESS_CATEGORIES = 20
NAMED_AS_PERSONAL = re.compile(r"(name|(^|[\W_]|patient|subject)(id|mrn|ssn))$")


class OwnTable(Records):
    def __init__(self, path: Path, data: SiteData, test: Csv | None, numeric_label: bool) -> None:
        assert data.label
        self._test, self._label, self._numeric_label = test, data.label, numeric_label
        self._source = source = _with_own_columns(data.as_csv(path), data.label)
        self._train, self._held_out = read_labelled(source, data.label), None
        if key_of(data.label) in map(key_of, self._train[data.label].texts):
            raise _no_label(data.label) from InputError(f"{path} seems to have no header")
        if not test:
            self._train, self._held_out = set_test_aside(self._train, data.label, numeric_label, source)
        require_enough(len(self._train), None if self._held_out is None else len(self._held_out))
        self.identifying = []
        self._columns = {key: self._describe(key) for key in self._train.columns}
        self.survey = Survey(
            rows=len(self._train),
            label=self._columns[key_of(data.label)],
            features=tuple(column for key, column in self._columns.items() if key != key_of(data.label)),
            ignored=source.ignore,
            tested=self._tested_classes(),
        )

    def samples(self, agreement: Agreement) -> tuple[Samples, Samples]:
        parts = tuple(map(self._encoder, agreement.features))
        encoding = Encoding(parts, self._encoder(agreement.label), bool(self._source.match_case))
        for table in filter(None, (self._train, self._held_out)):
            if isinstance(encoding.label, Categorical) and UNKNOWN in encoding.label.numbered(
                table, encoding.match_case
            ):
                raise unlisted_class()
        train = encoded(self._train, encoding)
        if self._held_out:
            return train, encoded(self._held_out, encoding)
        assert self._test
        with public():
            return train, encoded(
                read_like(self._test, self._source, encoding, self._test.label or self._label), encoding
            )

    def _describe(self, key: str) -> Column:
        column, is_label = self._train[key], key == key_of(self._label)
        numeric = holds_numbers(column) and key not in map(key_of, self._source.categorical)
        try:
            if not column.filled.any():
                return Column(name=column.name, holds="nothing")
            if self._numeric_label if is_label else numeric:
                warn_of_identifiers(column)
                values = read_numbers(column, self._train.decimal, TARGET_ADVICE if is_label else FEATURE_ADVICE)
                return Column(name=column.name, holds="numbers", moments=Moments.of(values[column.filled]))
            return Column(name=column.name, holds="texts", categories=self._common_categories(key))
        except InputError as error:
            raise Tellable(f"its column {quoted(column.name)} cannot be read") from error

    def _common_categories(self, key: str) -> tuple[str, ...]:
        table, match_case = self._train, self._source.match_case
        found = fit_categories(table[key], table.decimal, match_case)
        if found.width > MOST_HARMLESS_CATEGORIES or NAMED_AS_PERSONAL.search(key):
            self.identifying.append(found.name)
        numbers = found.numbered(table, bool(match_case))
        counts = np.bincount(numbers[numbers != UNKNOWN], minlength=found.width)
        return tuple(
            category for category, count in zip(found.categories, counts, strict=True) if count >= FEWEST_ALIKE
        )

    def _tested_classes(self) -> tuple[str, ...]:
        if not self._test or self._numeric_label:
            return ()
        label = self._test.label or self._label
        missing = self._source.missing if self._test.missing is None else self._test.missing
        with public():
            table = read_table(self._test.replace(label=label, missing=missing), label, wanted=[label])
            return fit_categories(table[label], table.decimal, self._source.match_case).categories

    def _encoder(self, agreed: Column) -> Numeric | Categorical:
        """As categories, the numbers of a column would be told one by one."""
        own = self._columns.get(key_of(agreed.name))
        if own is None or own.holds not in ("nothing", "numbers" if agreed.moments else "texts"):
            raise Tellable(f"its column {quoted(agreed.name)} is not what the sites have agreed on")
        if agreed.moments:
            return Numeric(agreed.name, agreed.moments.mean, agreed.moments.std)
        return Categorical(agreed.name, agreed.categories)


def _no_label(label: str) -> Tellable:
    return Tellable(f"its table has no column {quoted(label)}")


def _with_own_columns(source: Csv, label: str) -> Csv:
    """Its `ignore` and `categorical` may name columns that only other sites have."""
    lines = io.StringIO(read_text(source)).readlines()
    try:
        header = find_header(source.path, lines, label)
        # A `label` that is some cell's text would pass that cell's row off as the header, and so into the survey.
        if any(row.end < header.end and row.width >= max(2, header.width - 1) for row in early_rows(lines)):
            raise InputError(
                f"{source.path}: {quoted(label)} is on line {header.end}, below what looks like the header"
            )
    except InputError as error:
        raise _no_label(label) from error
    own = set(map(key_of, header.names))
    return source.replace(
        **{
            key: tuple(name for name in getattr(source, key) if key_of(name) in own)
            for key in ("ignore", "categorical")
        }
    )
