"""A short linear summary of a model, from which consensus is estimated between evaluations."""

from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from peermix.arrays import Floats
from peermix.primitives import compiled
from peermix.randomness import generator

WIDTH = 128


class Sketch:
    """A count sketch that all workers share. It keeps squared distances to about 12%, and exactly up to `WIDTH`."""

    def __init__(self, dimension: int) -> None:
        self._signs = generator(0, "sketch").integers(2, size=dimension, dtype=np.int8) * np.int8(2) - np.int8(1)

    def __call__(self, x: Tensor) -> Tensor:
        width = min(WIDTH, x.shape[1])
        if x.is_cpu:
            return torch.from_numpy(_fold(x.numpy(), self._signs, width))
        flipped = functional.pad(x * torch.from_numpy(self._signs).to(x.device), (0, -x.shape[1] % width))
        return flipped.view(len(x), -1, width).sum(1, dtype=torch.float64).cpu()

    def undo(self, sketches: Floats) -> Floats:
        """The models themselves, which is possible up to `WIDTH`."""
        return sketches * self._signs


@compiled
def _fold(x: Any, signs: Any, width: int) -> Any:
    sketch = np.zeros((len(x), width))
    for i in range(len(x)):
        for first in range(0, x.shape[1], width):
            values, flips, totals = x[i, first : first + width], signs[first : first + width], sketch[i]
            for c in range(len(values)):
                totals[c] += np.float64(values[c]) * flips[c]
    return sketch
