"""Finds the table in a CSV file's text, and checks that its rows line up."""

import csv
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from peermix.errors import InputError
from peermix.tasks.data.tables.table import key_of, no_column, quoted, tidy

SEPARATORS = (",", ";", "\t", "|")
MOST_ROWS_ABOVE = 50
MOST_COLUMNS, MOST_CELLS = 20_000, 20_000_000


@dataclass(frozen=True)
class Header:
    separator: str
    names: list[str]
    end: int  # the number of its last line

    @property
    def width(self) -> int:
        return sum(map(bool, self.names))


def early_rows(lines: Sequence[str]) -> list[Header]:
    """Each row that could be the header, under each separator."""
    rows = []
    for separator in SEPARATORS:
        reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
        with suppress(csv.Error):  # another separator may fit
            for cells in islice(reader, MOST_ROWS_ABOVE + 1):
                rows.append(Header(separator, [tidy(cell) for cell in cells], reader.line_num))
    return rows


def find_header(path: Path, lines: Sequence[str], anchor: str) -> Header:
    """The widest early row that has a column `anchor`. That settles the separator, and passes over any title."""
    widest = sorted(early_rows(lines), key=lambda row: -row.width)
    if not widest or not widest[0].width:
        raise InputError(f"{path} is empty")
    for row in widest:
        if key_of(anchor) in map(key_of, row.names) and (row.width > 1 or widest[0].width == 1):
            return row
    if widest[0].width == 1:
        raise InputError(f"{path} has no columns that are separated by commas, semicolons, tabs or `|`")
    raise no_column(path, anchor, filter(None, widest[0].names))


def row_lines(path: Path, lines: Sequence[str], header: Header) -> list[int]:
    """The line on which each row below the header starts. pandas would fill a short row up without a word."""
    reader = csv.reader(lines[header.end :], delimiter=header.separator, skipinitialspace=True)
    width = max(number for number, name in enumerate(header.names, 1) if name)
    if len(header.names) > MOST_COLUMNS:
        raise InputError(f"{path} has {len(header.names):,} columns, but a table may have at most {MOST_COLUMNS:,}")
    starts, line = list[int](), header.end + 1
    try:
        for cells in reader:
            if header.end + reader.line_num > line and _holds_rows(cells, header):
                raise InputError(f"{path}, line {line}: a quotation mark is not closed, and swallows the next rows")
            if len(cells) != len(header.names) and _misfits(cells, width, len(header.names)):
                raise InputError(_misfit(path, line, lines[line - 1], len(cells), header))
            starts.append(line)
            line = header.end + reader.line_num + 1
            if len(starts) * len(header.names) > MOST_CELLS:
                raise InputError(f"{path} has more than {MOST_CELLS:,} cells, the most that a table may have")
    except csv.Error as error:
        raise InputError(f"{path}, line {line}: {error}; is a quotation mark not closed?") from None
    return starts


def _holds_rows(cells: list[str], header: Header) -> bool:
    """Whether a cell of several lines looks like part of the table, more than like prose."""
    inner = [line for cell in cells for line in cell.split("\n")[1:-1]]
    return bool(inner) and all(line.count(header.separator) == len(header.names) - 1 > 0 for line in inner)


def _misfits(cells: list[str], least: int, most: int) -> bool:
    """Empty rows, and separators after the last cell, do no harm."""
    return any(map(str.strip, cells if len(cells) < least else cells[most:]))


def _misfit(path: Path, number: int, line: str, cells: int, header: Header) -> str:
    found = f"{path}, line {number} ({quoted(line.strip())}) has {cells} cell{'s' * (cells > 1)}"
    advice = f"a cell that holds {header.separator!r} needs quotation marks"
    if cells < len(header.names):
        advice = "complete the row, or remove it if it is a note"
    return f"{found}, but the header on line {header.end} has {len(header.names)}; {advice}"
