"""Who hears whom within an inbox, and reductions over each receiver's edges."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from peermix.arrays import Floats, Indices
from peermix.primitives import compiled


@dataclass(frozen=True, eq=False)
class Edges:
    """The edges into a block, grouped by receiver: receiver i has `starts[i]` to `starts[i + 1]`, in sender order."""

    starts: NDArray[np.uint32]  # unsigned, because compiled loops then skip the check for negative indices
    rows: NDArray[np.uint32]  # where each edge's vector is in the table
    weights: Floats  # W_ij, or 0 where nothing was heard; what is missing from 1 belongs to the receiver
    degrees: Indices  # of each receiver, from the schedule
    sender_degrees: Indices  # for each edge, from the schedule
    keys: Indices  # ascending, and the same for an edge in every round

    @cached_property
    def receivers(self) -> Indices:
        return np.repeat(np.arange(len(self.degrees)), np.diff(self.starts))

    @cached_property
    def heard(self) -> tuple[NDArray[np.uint32], NDArray[np.uint32]]:
        """`starts` and `rows` without the edges of weight 0."""
        kept = self.weights > 0
        return np.append(0, kept.cumsum())[self.starts].astype(np.uint32), self.rows[kept]

    def carried(self, values: Floats, keys: Indices) -> Floats:
        """Numbers [..., edges] that were kept for the edges of an earlier round, for these; 0 on new ones."""
        if keys is self.keys:
            return values
        _, here, there = np.intersect1d(self.keys, keys, assume_unique=True, return_indices=True)
        carried = np.zeros((*values.shape[:-1], len(self.keys)))
        carried[..., here] = values[..., there]
        return carried

    def total(self, values: Floats) -> Floats:
        """Each receiver's sum over its edges."""
        totals: Floats = _total(self.starts, values)
        return totals

    def median(self, values: Floats, votes: Floats) -> Floats:
        """Each receiver's lowest value at or below which lie half of its votes; 0 if it has none."""
        medians: Floats = _median(self.starts, values, votes)
        return medians

    def without_largest(self, weights: Floats, values: Floats) -> Floats:
        """The weights, with 0 on each receiver's edge of the largest value among those that still have weight."""
        remaining: Floats = _without_largest(self.starts, weights, values)
        return remaining


@compiled
def _total(starts: Any, values: Any) -> Any:
    totals = np.zeros(len(starts) - 1)
    for i in range(len(totals)):
        total = 0.0
        for edge in range(starts[i], starts[i + 1]):
            total += values[edge]
        totals[i] = total
    return totals


@compiled
def _median(starts: Any, values: Any, votes: Any) -> Any:
    medians = np.zeros(len(starts) - 1)
    for i in range(len(medians)):
        own_values, own_votes = values[starts[i] : starts[i + 1]], votes[starts[i] : starts[i + 1]]
        missing = own_votes.sum() * (0.5 - 1e-9)  # so that an exact half counts, however it was rounded
        for edge in np.argsort(own_values):
            missing -= own_votes[edge]
            if missing < 0:
                medians[i] = own_values[edge]
                break
    return medians


@compiled
def _without_largest(starts: Any, weights: Any, values: Any) -> Any:
    remaining = weights.copy()
    for i in range(len(starts) - 1):
        largest, chosen = -np.inf, np.int64(-1)
        for edge in range(starts[i], starts[i + 1]):
            if weights[edge] > 0 and not values[edge] <= largest:
                largest, chosen = values[edge], np.int64(edge)
        if chosen >= 0:
            remaining[chosen] = 0
    return remaining
