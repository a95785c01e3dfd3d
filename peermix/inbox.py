"""What a block of agents heard in one exchange."""

from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from peermix.arrays import Floats, Indices
from peermix.primitives import compiled

NARROW = 8  # columns; below this, a loop over them is too short to vectorize
TILE = 2048  # columns that stay in the first-level cache while all neighbours are added


@dataclass(frozen=True)
class Inbox:
    """A table of distinct vectors, and for each receiver the rows that it heard, in the order of their senders.

    Receiver i's own vector is row i. Its edges are `starts[i]` to `starts[i + 1]` of `rows` and `weights`. What its
    weights lack of 1 belongs to itself.
    """

    table: Tensor
    starts: Indices
    rows: Indices
    weights: Floats

    @property
    def own(self) -> Tensor:
        return self.table[: len(self.starts) - 1]

    def weighted_pull(self, weights: Floats) -> Tensor:
        """Σ_j weight_ij (x_j − x_i) for each receiver i."""
        pull = torch.empty_like(self.own)
        _weighted_pull(self.table.numpy(), self.starts, self.rows, weights, pull.numpy())
        return pull


@compiled
def _weighted_pull(table: Any, starts: Any, rows: Any, weights: Any, pull: Any) -> None:
    number, width = table.dtype.type, table.shape[1]
    for i in range(len(pull)):
        if width < NARROW:
            for c in range(width):
                total = number(0)
                for edge in range(starts[i], starts[i + 1]):
                    total += number(weights[edge]) * (table[rows[edge], c] - table[i, c])
                pull[i, c] = total
            continue
        for first in range(0, width, TILE):
            own, totals = table[i, first : first + TILE], pull[i, first : first + TILE]
            totals[:] = 0
            for edge in range(starts[i], starts[i + 1]):
                weight, heard = number(weights[edge]), table[rows[edge], first : first + TILE]
                for c in range(len(totals)):
                    totals[c] += weight * (heard[c] - own[c])
