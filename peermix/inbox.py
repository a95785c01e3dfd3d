"""What a block of agents heard in one exchange."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor

from peermix import gathering
from peermix.arrays import Floats
from peermix.edges import Edges
from peermix.primitives import compiled, compiled_sum

NARROW = 8  # columns; below this, a loop over them is too short to vectorize
TILE = 1024  # columns that stay in the first-level cache while all neighbours are visited


@dataclass(frozen=True)
class Inbox:
    """A table of distinct vectors, and who heard which. Receiver i's own vector is row i."""

    table: Tensor
    edges: Edges
    steps: Floats  # the length of each receiver's last gradient step, for rules that ask for it

    @property
    def own(self) -> Tensor:
        return self.table[: len(self.edges.degrees)]

    def weighted_pull(self, weights: Floats) -> Tensor:
        """Σ_j weight_ij (x_j − x_i) for each receiver i."""
        if not self.table.is_cpu:
            return gathering.weighted_pull(self.table, self.edges, weights)
        pull = torch.empty_like(self.own)
        _weighted_pull(self.table.numpy(), self.edges.starts, self.edges.rows, weights, pull.numpy(), None)
        return pull

    def add_weighted_pull(self, target: Tensor, gain: float) -> None:
        """target += gain · `weighted_pull` at the edges' own weights, in one pass. `target` is no part of the table."""
        if not target.is_cpu:
            target.add_(self.weighted_pull(self.edges.weights), alpha=gain)
            return
        table, edges = self.table.numpy(), self.edges
        _weighted_pull(table, edges.starts, edges.rows, edges.weights, target.numpy(), table.dtype.type(gain))

    def distances(self, centers: Tensor) -> Floats:
        """‖x_j − center_i‖ for each edge, and 0 where nothing was heard. Past 1e154, in the maximum norm."""
        edges = self.edges
        if not centers.is_cpu:
            return gathering.along_edges(self.table, edges, lambda heard: heard.sub_(centers).norm(dim=1))
        distances: Floats = _distances(self.table.numpy(), edges.starts, edges.rows, edges.weights, centers.numpy())
        return distances

    def projections(self, directions: Tensor) -> Floats:
        """⟨x_j − x_i, direction_i⟩ for each edge, and 0 where nothing was heard."""
        edges = self.edges
        if not directions.is_cpu:
            return gathering.along_edges(self.table, edges, lambda heard: heard.sub_(self.own).mul_(directions).sum(1))
        parts: Floats = _projections(self.table.numpy(), edges.starts, edges.rows, edges.weights, directions.numpy())
        return parts


@compiled_sum
def _projections(table: Any, starts: Any, rows: Any, weights: Any, directions: Any) -> Any:
    parts = np.zeros(len(rows))
    for i in range(len(directions)):
        for edge in range(starts[i], starts[i + 1]):
            if weights[edge] > 0:
                total = 0.0
                for c in range(table.shape[1]):
                    total += (np.float64(table[rows[edge], c]) - table[i, c]) * directions[i, c]
                parts[edge] = total
    return parts


@compiled_sum
def _distances(table: Any, starts: Any, rows: Any, weights: Any, centers: Any) -> Any:
    distances = np.zeros(len(rows))
    for i in range(len(centers)):
        for edge in range(starts[i], starts[i + 1]):
            if weights[edge] > 0:
                total = 0.0
                for c in range(table.shape[1]):
                    difference = np.float64(table[rows[edge], c]) - centers[i, c]
                    total += difference * difference
                distances[edge] = np.sqrt(total)
                if total == np.inf:  # among ties at infinity, an outlier could hide
                    distances[edge] = np.abs(table[rows[edge]] - centers[i]).max()
    return distances


@compiled
def _weighted_pull(table: Any, starts: Any, rows: Any, weights: Any, out: Any, gain: Any) -> None:
    """Writes the pull to `out`, or with a `gain` adds that multiple of it."""
    number, width = table.dtype.type, table.shape[1]
    if width < NARROW:
        for c in range(width):
            for i in range(len(out)):
                total = number(0)
                for edge in range(starts[i], starts[i + 1]):
                    if weights[edge] > 0:
                        total += number(weights[edge]) * (table[rows[edge], c] - table[i, c])
                out[i, c] = total if gain is None else out[i, c] + gain * total
        return
    scratch = np.empty(TILE, table.dtype)
    for first in range(0, width, TILE):
        for i in range(len(out)):
            own, target = table[i, first : first + TILE], out[i, first : first + TILE]
            totals = target if gain is None else scratch[: len(own)]
            totals[:] = 0
            for edge in range(starts[i], starts[i + 1]):
                if weights[edge] > 0:
                    weight, heard = number(weights[edge]), table[rows[edge], first : first + TILE]
                    for c in range(len(totals)):
                        totals[c] += weight * (heard[c] - own[c])
            if gain is not None:
                for c in range(len(totals)):
                    target[c] += gain * totals[c]
