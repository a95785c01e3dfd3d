"""A table's cells as text, each with its line in the file."""

import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import numpy as np

from peermix.arrays import Indices, Mask
from peermix.errors import InputError
from peermix.kinds import suggestion

LONGEST_QUOTED, MOST_LISTED = 40, 30


def tidy(text: str) -> str:
    """Texts that look alike become equal: pasted ones have no-break spaces, and macOS stores an accent apart."""
    return " ".join((text if text.isascii() else unicodedata.normalize("NFC", text)).split())


def key_of(name: str) -> str:
    """Columns' names match whatever their case and spacing."""
    return tidy(name).casefold()


def quoted(text: str) -> str:
    shown = "".join(each if each.isprintable() else " " for each in text[:LONGEST_QUOTED])
    return f"`{shown}{'…' * (len(text) > LONGEST_QUOTED)}`"


def no_column(path: Path, name: str, names: Iterable[str]) -> InputError:
    names = [key_of(each)[:LONGEST_QUOTED] for each in names]
    hint = suggestion(name, names)
    if len(names) > MOST_LISTED and not hint.endswith("?"):
        hint = f"its header starts with {', '.join(names[:MOST_LISTED])}"
    return InputError(f"{path} has no column {quoted(name)}; {hint}")


@dataclass(frozen=True)
class Column:
    """Each distinct text is kept and examined once."""

    path: Path
    name: str
    texts: list[str]  # in the order of their first rows; "" is a missing value
    codes: Indices  # each row's place in `texts`
    lines: Indices

    def __len__(self) -> int:
        return len(self.codes)

    @property
    def filled(self) -> Mask:
        return self.codes != self.texts.index("") if "" in self.texts else np.ones(len(self), dtype=bool)

    def rows(self, chosen: Mask) -> Self:
        used, codes = np.unique(self.codes[chosen], return_inverse=True)
        return replace(self, texts=[self.texts[code] for code in used], codes=codes, lines=self.lines[chosen])

    def line_of(self, text: str) -> int:
        return int(self.lines[np.argmax(self.codes == self.texts.index(text))])

    def refusal(self, text: str, problem: str) -> InputError:
        return InputError(f"{self.path}, line {self.line_of(text)}, column {quoted(self.name)}: {problem}")


@dataclass(frozen=True)
class Table:
    path: Path
    columns: dict[str, Column]  # by `key_of` their names
    decimal: str = "."

    def __getitem__(self, name: str) -> Column:
        if key_of(name) not in self.columns:
            raise no_column(self.path, name, self.columns)
        return self.columns[key_of(name)]

    def __len__(self) -> int:
        return len(next(iter(self.columns.values())))

    def rows(self, chosen: Mask) -> Self:
        return replace(self, columns={key: column.rows(chosen) for key, column in self.columns.items()})
