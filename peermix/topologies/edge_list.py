"""Reads a text file that has a pair of agents on each line."""

import re
from pathlib import Path

from peermix.errors import InputError
from peermix.text import decoded
from peermix.topologies.edges import AGENT_LIMIT

# A spreadsheet's #N/A or #REF! is a broken cell, not a comment.
COMMENT = re.compile(r"#(?!N/A|[A-Z/0]+[!?])|//|^\s*%")
# Quotes and brackets only wrap numbers, and networkx ends each line with `{}`.
FIELD = re.compile(r"""[^\s,;|"'()\[\]{}]+""")
NUMBER = re.compile(r"[-+]?\d+\.?\d*(e[-+]?\d+)?", re.IGNORECASE)
WORD = re.compile(r"[^#]*[^\W\d]")
RECEIVER_HEADINGS = {"target", "to", "receiver", "destination", "dst"}


def read_edge_list(path: Path) -> tuple[tuple[int, int], ...]:
    """The (sender, receiver) pairs. Titles and column names may come before the first of them."""
    try:
        lines = decoded(path.read_bytes()).splitlines()
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text; save it as UTF-8") from None

    pairs: list[tuple[int, int]] = []
    receiver_first = False
    for number, line in enumerate(lines, start=1):
        fields = FIELD.findall(COMMENT.split(line)[0])
        if not fields:
            continue
        if not pairs and _is_heading(fields):
            receiver_first = len(fields) == 2 and fields[0].lower() in RECEIVER_HEADINGS
            continue
        try:
            first, second = _pair(fields)
        except ValueError as problem:
            raise InputError(f"{path}, line {number} (`{line.strip()[:60]}`): {problem}") from None
        pairs.append((second, first) if receiver_first else (first, second))
    if not pairs:
        raise InputError(f"{path} has no edges; give two agents on each line, by their numbers from 0, as in `0 1`")
    return tuple(pairs)


def _is_heading(fields: list[str]) -> bool:
    """Mostly words. A line such as `O 1` could be a mistyped edge, so it does not count."""
    numbers = sum(bool(NUMBER.fullmatch(field)) for field in fields)
    words = [field for field in fields if WORD.match(field) and not NUMBER.fullmatch(field)]
    return len(words) > numbers or (len(words) > 1 and fields[0] == words[0])  # the latter for `node 1, node 2`


def _pair(fields: list[str]) -> tuple[int, int]:
    if len(fields) < 2 or not all(NUMBER.fullmatch(field) for field in fields[:2]):
        raise ValueError("expected two agents' numbers; if this line is no edge, start it with #")
    if len(fields) > 2:
        raise ValueError("expected only two columns; remove any weight or index column, as `weights` sets the weights")
    return _agent(fields[0]), _agent(fields[1])


def _agent(field: str) -> int:
    value = float(field)  # NumPy and spreadsheets write whole numbers as 1.0 or 1.0e+00
    if not (value.is_integer() and 0 <= value < AGENT_LIMIT):
        raise ValueError(f"{field} is not an agent; agents have whole numbers from 0")
    return int(value)
