"""Picks rows by round from a growing file of JSON lines, in a time that hardly depends on its size."""

import math
import mmap
from bisect import bisect_left
from collections.abc import Callable
from itertools import islice, takewhile
from pathlib import Path

import numpy as np

ROUND_AT, LONGEST_ROUND = len(b'{"round": '), 20  # every line starts with its round
LAST_POSSIBLE_ROUND = 2**62


def round_of(line: bytes) -> int:
    return int(line[ROUND_AT : ROUND_AT + LONGEST_ROUND].partition(b",")[0])


def thinned(
    path: Path, points: int, evaluate_every: Callable[[], int], first: int = 0, last: int = LAST_POSSIBLE_ROUND
) -> list[bytes]:
    """At most `points` (8 or more) of the whole lines for these rounds, with the first and the last.

    They are spread evenly, but more densely at the start, and a share of them are evaluations.
    """
    if not path.exists() or not path.stat().st_size:
        return []
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as text:
        whole = text.rfind(b"\n") + 1

        def round_at(offset: int) -> int:
            start = text.rfind(b"\n", 0, offset) + 1
            return round_of(text[start : start + ROUND_AT + LONGEST_ROUND])

        def offset_of(round: int) -> int:
            return bisect_left(range(whole), round, key=round_at)

        def line_at(offset: int) -> bytes:
            return text[offset : text.find(b"\n", offset) + 1]

        start, end = offset_of(first), offset_of(last + 1)
        file.seek(start)
        lines = list(islice(takewhile(lambda _: file.tell() <= end, file), points + 1))
        if len(lines) <= points:
            return lines
        rounds = _spread(round_at(start), round_at(end - 1), points, evaluate_every())
        return [line_at(offset) for offset in sorted(set(map(offset_of, rounds)))]


def _spread(first: int, last: int, points: int, evaluate_every: int) -> set[int]:
    evaluations = range(math.ceil(first / evaluate_every) * evaluate_every, last + 1, evaluate_every)
    chosen = set(evaluations[:: -max(math.ceil(len(evaluations) / (points // 4)), 1)])
    chosen.update(first + int(ahead) for ahead in np.geomspace(1, last - first, points // 8, endpoint=False))
    steps = points - len(chosen) - 1
    return chosen | {first + (last - first) * step // steps for step in range(steps + 1)}
