"""f_i(x) = Σ (a_i x − v_i)² over the coordinates."""

from functools import reduce
from itertools import compress
from typing import ClassVar

import numpy as np
import torch
from torch import Tensor

from peermix.arrays import Mask
from peermix.placement import Block
from peermix.primitives import square_norms
from peermix.tasks.analytic import Analytic, AnalyticLearner, ForEveryAgent
from peermix.tasks.base import EVERYONE, Learner


class Quadratic(Analytic):
    ranges: ClassVar = {"a": (0, 1), "v": (-100, 100), "x0": (-200, 200)}

    kind: str = "quadratic"
    a: ForEveryAgent = None

    def check(self, honest: Mask) -> None:
        super().check(honest)
        if self.a is not None and not np.all(reduce(np.logical_or, map(np.array, compress(self.a, honest)))):
            raise ValueError("task.a: is 0 for every honest agent, so there is no single optimum")

    def load(self, block: Block) -> Learner:
        return QuadraticLearner(self, block)


class QuadraticLearner(AnalyticLearner):
    def _set_coefficients(self) -> None:
        (self._a, a), (self._v, v) = self.coefficient("a"), self.coefficient("v")
        self._slope = 2 * self._a
        self._curvature = torch.from_numpy((a * a).mean(1, keepdims=True))
        self.optimum = torch.from_numpy((a * v).mean(1, keepdims=True)) / self._curvature

    def gradient(self, x: Tensor, tick: int, rows: slice = EVERYONE) -> Tensor:
        return (self._a[rows] * x[rows]).sub_(self._v[rows]).mul_(self._slope[rows])

    def loss(self, x: Tensor, tick: int) -> Tensor:
        return square_norms(self._a * x - self._v)

    def excess(self, x: Tensor) -> Tensor:
        offset = x - self.optimum
        return self._curvature * offset * offset
