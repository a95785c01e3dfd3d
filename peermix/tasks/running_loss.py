"""The training loss between two measurements, which costs nothing to know."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

from peermix.arrays import Floats
from peermix.state import Stateful


class RunningLoss(Stateful):
    saved = ("_totals", "_batches")

    def __init__(self, rows: int) -> None:
        self._totals, self._batches = np.zeros(rows), np.zeros(rows, dtype=np.int64)

    def add(self, rows: int | slice, losses: float | Floats) -> None:
        self._totals[rows] += losses
        self._batches[rows] += 1

    def take(self, otherwise: Callable[[int], float]) -> Tensor:
        """Each row's mean since the last call. A row without any batch gets what `otherwise` gives for it."""
        means = self._totals / np.maximum(self._batches, 1)
        for row in np.flatnonzero(self._batches == 0).tolist():
            means[row] = otherwise(row)
        self._totals[:] = self._batches[:] = 0
        return torch.from_numpy(means)
