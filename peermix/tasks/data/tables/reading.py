"""Reads a CSV file as people save it. Where it could mean two things, the message says which cell and what to do."""

import io
import re
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from peermix.arrays import Indices
from peermix.errors import InputError
from peermix.tasks.data.csv import Csv
from peermix.tasks.data.files import reading
from peermix.tasks.data.tables.layout import Header, find_header, row_lines
from peermix.tasks.data.tables.numbers import decimal_mark
from peermix.tasks.data.tables.table import Column, Table, key_of, no_column, quoted, tidy
from peermix.text import decoded

LARGEST_FILE = 200 * 10**6  # bytes
USUALLY_MISSING = ("na", "n/a", "n.a.", "#n/a", "<na>", "nan", "null", "none", "\\n", "?", "-", "--", "–", "—", ".")
TOTAL = re.compile(r"((grand |sub)?totals?|sum|summe|gesamt|average|mean):?", re.IGNORECASE)


def read_table(source: Csv, anchor: str, wanted: Collection[str] | None = None) -> Table:
    """`anchor` is a column that it must have. It keeps the columns `wanted`, or else those that are not ignored."""
    path, text = source.path, read_text(source)
    lines = io.StringIO(text).readlines()
    header = find_header(path, lines, anchor)
    starts = np.array(row_lines(path, lines, header), dtype=np.int64)
    columns = _read_columns(path, "".join(lines[header.end :]), header, starts)
    _refuse_other_rows(columns, header, anchor)
    table = _named(path, columns)
    for name in (*source.ignore, *source.categorical) if wanted is None else ():
        if key_of(name) not in table.columns:
            raise no_column(path, name, table.columns)
    listed = set(map(key_of, source.categorical))
    kept = [table[name] for name in (wanted or table.columns.keys() - map(key_of, source.ignore))]
    kept.sort(key=lambda column: key_of(column.name))  # so the order of the file's columns changes nothing
    kept = [_with_missing(column, source) for column in kept]
    mark = source.decimal or decimal_mark((each for each in kept if key_of(each.name) not in listed), header.separator)
    return Table(path, {key_of(column.name): column for column in kept}, mark)


def read_text(source: Csv) -> str:
    path = source.path
    with reading(path), path.open("rb") as file:
        content = file.read(LARGEST_FILE + 1)
    if len(content) > LARGEST_FILE:
        raise InputError(f"{path} is larger than {LARGEST_FILE // 10**6} MB, the most that a table may take")
    if content.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0", b"\x1f\x8b", b"PAR1\x15")):
        raise InputError(f"{path} is a workbook, an archive or a Parquet file; save or unpack it as CSV")
    try:
        text = decoded(content, source.encoding)
    except UnicodeError as error:
        line = content.count(b"\n", 0, getattr(error, "start", 0)) + 1
        raise InputError(
            f"{path}, line {line}: is not {source.encoding or 'UTF-8'} text; save it as UTF-8, "
            "or name its encoding, as in `encoding: cp1252` for Excel on Western Windows"
        ) from None
    return text.replace("\r\n", "\n").replace("\r", "\n").replace("\0", "")  # fixed-width exports pad with NUL


def _read_columns(path: Path, body: str, header: Header, starts: Indices) -> list[Column]:
    """Without empty rows."""
    numbers = list(range(len(header.names)))
    top = header.separator.join(map(str, numbers))
    try:
        frame = pd.read_csv(
            io.BytesIO(f"{top}\n{body}".encode()),
            sep=header.separator,
            usecols=numbers,
            index_col=False,
            dtype=object,
            na_filter=False,
            skip_blank_lines=False,
            skipinitialspace=True,
        )
    except pd.errors.ParserError:  # all else has been checked
        raise InputError(f"{path}, line {starts[-1]}: a quotation mark is not closed") from None
    columns = []
    for name, (_, cells) in zip(header.names, frame.items(), strict=True):
        codes, texts = pd.factorize(cells.to_numpy())
        columns.append(_rewritten(Column(path, name, texts.tolist(), codes, starts), list(map(tidy, texts))))
    filled = np.any([column.filled for column in columns], axis=0)
    if not filled.any():
        raise InputError(f"{path} has no rows below its header")
    return columns if filled.all() else [column.rows(filled) for column in columns]


def _rewritten(column: Column, texts: list[str]) -> Column:
    """Texts that have become equal are merged."""
    if texts == column.texts:
        return column
    codes, distinct = pd.factorize(np.array(texts, dtype=object))
    return replace(column, texts=distinct.tolist(), codes=codes[column.codes])


def _refuse_other_rows(columns: list[Column], header: Header, anchor: str) -> None:
    """They could pass for samples."""
    for column in columns:
        if key_of(column.name) == key_of(anchor) and column.name in column.texts:
            row = int(np.argmax(column.codes == column.texts.index(column.name)))
            if [each.texts[each.codes[row]] for each in columns] == header.names:
                raise column.refusal(column.name, "this line repeats the header; remove it")
        last = column.texts[column.codes[-1]]
        if TOTAL.fullmatch(last) and np.count_nonzero(column.codes == column.codes[-1]) == 1:
            raise column.refusal(last, f"{quoted(last)} marks a row of totals, which is no sample; remove it")


def _named(path: Path, columns: list[Column]) -> Table:
    named: dict[str, Column] = {}
    for number, column in enumerate(columns, 1):
        if key_of(column.name) in named:
            raise InputError(f"{path} has two columns called {quoted(column.name)}; rename one")
        if column.name:
            named[key_of(column.name)] = column
        # pandas and R write their rows' own names first, under no heading.
        elif column.filled.any() and not (number == 1 and len(column.texts) == len(column)):
            raise InputError(f"{path}: column {number} has values, but no name in the header; name it, or remove it")
    return Table(path, named)


def _with_missing(column: Column, source: Csv) -> Column:
    spellings = {tidy(each).casefold() for each in (USUALLY_MISSING if source.missing is None else source.missing)}
    if source.missing is None and key_of(column.name) == key_of(source.label or ""):
        spellings -= {"none", "-"}  # as in none, mild, severe; and in +, -
    return _rewritten(column, ["" if text.casefold() in spellings else text for text in column.texts])
