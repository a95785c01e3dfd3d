"""What a compressor provides."""

from abc import abstractmethod
from collections.abc import Iterator
from typing import Self

import numpy as np
from torch import Tensor

from peermix.arrays import Tensors
from peermix.kinds import Kind
from peermix.tasks.base import Facts

Generators = Iterator[np.random.Generator]


class Compressor(Kind):
    """A contraction Q: E‖Q(v) − v‖² ≤ (1 − δ)‖v‖².

    A message is a few named tensors with a row for each vector. They travel as they are, so their size is its cost.
    """

    @abstractmethod
    def encode(self, vectors: Tensor, generators: Generators) -> Tensors:
        """Compress each row, leaving `vectors` untouched. `generators` yields each row's randomness."""

    @abstractmethod
    def add_decoded(self, target: Tensor, message: Tensors) -> None:
        """target += Q(v), row by row."""

    @abstractmethod
    def stable_gamma(self, dimension: int) -> float:
        """A consensus step size that CHOCO-SGD can take with this much compression."""

    def resolve(self, facts: Facts) -> Self:
        """Fill in the defaults that depend on the model."""
        return self
