"""The mean of each coordinate's middle values, without sorting.

Values pass through two sieves, which hold back the lowest and the highest so far; what falls out of both is summed.
An outlier is never added and subtracted again, so its size cannot cost precision.
"""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from peermix import gathering
from peermix.inbox import NARROW, TILE, Inbox
from peermix.primitives import compiled

AS_MANY_AS_POSSIBLE = -1
LONGEST_SCALAR_SIEVE = 2  # fits in registers
LONGEST_SIEVE = 16  # beyond this, sorting is faster


def pull_to_middle(inbox: Inbox, trim: int, spare_own: bool) -> Tensor:
    """The middle's mean, less one's own value. With `spare_own`, that value is never dropped."""
    if not inbox.table.is_cpu:
        limit = None if trim == AS_MANY_AS_POSSIBLE else min(trim, len(inbox.edges.rows) + 1)
        return gathering.pull_to_middle(inbox.table, inbox.edges, limit, spare_own)
    pull, (starts, rows) = torch.empty_like(inbox.own), inbox.edges.heard
    trim = min(trim, len(rows) + 1)
    if pull.shape[1] < NARROW and 0 < trim <= LONGEST_SCALAR_SIEVE:
        # A tuple's length is part of its type, so each `trim` gets a loop of its own.
        _sieve_scalars(inbox.table.numpy(), starts, rows, (0,) * trim, spare_own, pull.numpy())
    else:
        _sieve_vectors(inbox.table.numpy(), starts, rows, trim, spare_own, pull.numpy())
    return pull


@compiled
def _sieve_scalars(table: Any, starts: Any, rows: Any, slots: tuple[int, ...], spare_own: bool, pull: Any) -> None:
    number, trim = table.dtype.type, len(slots)
    for c in range(table.shape[1]):
        for i in range(len(pull)):
            own, total = table[i, c], number(0)
            low = next_low = number(np.inf)
            high = next_high = number(-np.inf)
            if not spare_own:
                low = own
            first, end = starts[i], starts[i + 1]
            half_full = min(end, first + np.uint32(trim - (not spare_own)))
            full = min(end, half_full + np.uint32(trim))
            for edge in range(first, full):
                low, next_low, value = _hold_lowest(low, next_low, table[rows[edge], c], trim)
                if edge >= half_full:
                    high, next_high, value = _hold_highest(high, next_high, value, trim)
            for edge in range(full, end):
                low, next_low, value = _hold_lowest(low, next_low, table[rows[edge], c], trim)
                high, next_high, value = _hold_highest(high, next_high, value, trim)
                total += value - own
            pull[i, c] = total / number(max(np.int64(end - full) + spare_own, 1))


@compiled
def _hold_lowest(low: Any, next_low: Any, value: Any, trim: int) -> tuple[Any, Any, Any]:
    low, value = min(low, value), max(low, value)
    return (low, next_low, value) if trim == 1 else (low, min(next_low, value), max(next_low, value))


@compiled
def _hold_highest(high: Any, next_high: Any, value: Any, trim: int) -> tuple[Any, Any, Any]:
    high, value = max(high, value), min(high, value)
    return (high, next_high, value) if trim == 1 else (high, max(next_high, value), min(next_high, value))


@compiled
def _sieve_vectors(table: Any, starts: Any, rows: Any, trim: int, spare_own: bool, pull: Any) -> None:
    number, width = table.dtype.type, table.shape[1]
    sieves = np.empty((2, LONGEST_SIEVE, min(TILE, width)), table.dtype)
    falling = np.empty(min(TILE, width), table.dtype)
    pull[:] = 0
    for i in range(len(pull)):
        heard = rows[starts[i] : starts[i + 1]]
        count = len(heard) + (not spare_own)
        drop = (count - 1) // 2 if trim == AS_MANY_AS_POSSIBLE else trim
        if count <= 2 * drop:
            continue
        share = number(count - 2 * drop + spare_own)
        if drop > LONGEST_SIEVE or width < NARROW:
            values = np.empty(count, table.dtype)
            for c in range(width):
                for n in range(count):
                    values[n] = table[heard[n], c] if n < len(heard) else table[i, c]
                values.sort()
                for n in range(drop, count - drop):
                    pull[i, c] += values[n] - table[i, c]
                pull[i, c] /= share
            continue
        for first in range(0, width, TILE):
            own, totals = table[i, first : first + TILE], pull[i, first : first + TILE]
            sieves[0, :drop], sieves[1, :drop] = np.inf, -np.inf
            for n in range(count):
                source = table[heard[n], first : first + TILE] if n < len(heard) else own
                for c in range(len(own)):
                    falling[c] = source[c]
                for low in sieves[0, : min(n + 1, drop)]:
                    for c in range(len(own)):
                        low[c], falling[c] = min(low[c], falling[c]), max(low[c], falling[c])
                for high in sieves[1, : max(0, min(n + 1 - drop, drop))]:
                    for c in range(len(own)):
                        high[c], falling[c] = max(high[c], falling[c]), min(high[c], falling[c])
                if n >= 2 * drop:
                    for c in range(len(own)):
                        totals[c] += falling[c] - own[c]
            for c in range(len(own)):
                totals[c] /= share
