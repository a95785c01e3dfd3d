"""Numbers as people write them."""

import math
import re
from collections.abc import Iterable
from contextlib import suppress

import numpy as np

from peermix.arrays import Floats
from peermix.errors import InputError
from peermix.tasks.data.tables.table import Column, quoted

LARGEST = 1e30  # squares and sums stay finite
OTHER_MARK = {".": ",", ",": "."}
SPACERS = " \u00a0\u202f\u2009'’"  # between thousands, under either mark
_NUMBER = {
    mark: re.compile(
        rf"[-+−]?(?:(?:\d+|[1-9]\d{{0,2}}(?:[{other}{SPACERS}]\d{{3}})+)(?:[{mark}]\d*)?|[{mark}]\d+)(?:[eE][-+]?\d+)?"
    )
    for mark, other in OTHER_MARK.items()
}
_PLAIN = {
    mark: str.maketrans({mark: ".", "−": "-"} | dict.fromkeys(other + SPACERS)) for mark, other in OTHER_MARK.items()
}
# Also what is meant as a number, but has no one reading: 12%, $5, (3.5), 7-, <0.1, inf.
_MEANT_AS_NUMBER = re.compile(
    rf"[-+−(<>~$€£¥ ]*(?:[.,]?\d[\d.,{SPACERS}]*(?:e[-+]?\d+)?|inf|infinity)[-)%$€£¥ ]*", re.I
)
_NOT_PLAIN = re.compile(r"[^-+.0-9eE]")


def parse(texts: list[str], mark: str) -> Floats:
    """NaN for a text that is no number."""
    if mark == "." and not _NOT_PLAIN.search("".join(texts)):  # the usual case, several times faster
        with suppress(ValueError):
            return np.array([text or "nan" for text in texts], dtype=object).astype(np.float64)
    is_number, plain = _NUMBER[mark].fullmatch, _PLAIN[mark]
    return np.array([float(text.translate(plain)) if is_number(text) else math.nan for text in texts])


def holds_numbers(column: Column) -> bool:
    """Whether half of its values are meant as numbers, going by up to a thousand of its rows."""
    codes = column.codes[column.filled]
    sample = codes[:: math.ceil(len(codes) / 1000) or 1]
    return 2 * sum(bool(_MEANT_AS_NUMBER.fullmatch(column.texts[code])) for code in sample) >= len(sample) > 0


def read_numbers(column: Column, mark: str, advice: str) -> Floats:
    """A number for each row, and NaN where it is missing. `advice` ends the message about any other cell."""
    values = parse(column.texts, mark)
    for code in np.flatnonzero(~(np.abs(values) <= LARGEST)):
        if text := column.texts[code]:
            problem = f"is no number with the decimal mark `{mark}`" if math.isnan(values[code]) else "is too large"
            raise column.refusal(text, f"{quoted(text)} {problem}; {advice}")
    return values[column.codes]


def decimal_mark(columns: Iterable[Column], separator: str) -> str:
    """The one that some cell proves, as 0,5 does. 1,234 and 1.234 prove nothing."""
    proofs: dict[str, tuple[Column, str]] = {}
    doubts: dict[str, tuple[Column, str]] = {}
    for column in filter(holds_numbers, columns):
        for mark, other in OTHER_MARK.items():
            for text in () if mark in proofs else (text for text in column.texts if mark in text):
                if _NUMBER[mark].fullmatch(text):
                    (doubts if _NUMBER[other].fullmatch(text) else proofs).setdefault(mark, (column, text))
                    if mark in proofs:
                        break
    if len(proofs) == 2:
        places = [f"{quoted(text)} (line {at.line_of(text)}, column {quoted(at.name)})" for at, text in proofs.values()]
        raise InputError(
            f"{proofs['.'][0].path} mixes decimal points and commas: {' and '.join(places)}; "
            "use one mark, or list a column that holds no numbers under `categorical`"
        )
    if separator == ",":  # where the decimal mark is a comma, nobody separates cells with one
        doubts.pop(".", None)
    if doubts and not proofs:
        column, text = next(iter(doubts.values()))
        advice = 'set `decimal` to "." or ","'
        raise column.refusal(text, f"{quoted(text)} could have a decimal mark or a thousands separator; {advice}")
    return next(iter(proofs), ".")
