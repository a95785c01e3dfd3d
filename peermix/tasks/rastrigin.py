"""f_i(x) = Σ (z² + 10 − 10 cos 2πz) with z = x − v_i: a bowl with a local minimum at every integer."""

from math import pi, tau
from typing import ClassVar

import numpy as np
import torch
from torch import Tensor

from peermix.arrays import Floats
from peermix.placement import Block
from peermix.primitives import row_sums
from peermix.tasks.analytic import Analytic, AnalyticLearner
from peermix.tasks.base import EVERYONE, Learner

DEPTH = 10


class Rastrigin(Analytic):
    ranges: ClassVar = {"v": (-100, 100), "x0": (-200, 200)}

    kind: str = "rastrigin"

    def load(self, block: Block) -> Learner:
        return RastriginLearner(self, block)


class RastriginLearner(AnalyticLearner):
    """The agents' ripples add up to one, so f(x) = (x − v̄)² − height · cos 2π(x − trough), plus a constant."""

    def _set_coefficients(self) -> None:
        self._v, v = self.coefficient("v")
        ripple = DEPTH * np.exp(1j * tau * v).mean(1, keepdims=True)
        self._center, self._height = v.mean(1, keepdims=True), np.abs(ripple)
        self._trough = np.angle(ripple) / tau + np.round(self._center - np.angle(ripple) / tau)
        self.optimum = torch.from_numpy(self._minimize())

    @np.errstate(all="ignore")
    def gradient(self, x: Tensor, tick: int, rows: slice = EVERYONE) -> Tensor:
        z = (x[rows] - self._v[rows]).numpy()
        return torch.from_numpy(2 * z + tau * DEPTH * np.sin(tau * z))

    @np.errstate(all="ignore")
    def loss(self, x: Tensor, tick: int) -> Tensor:
        z = (x - self._v).numpy()
        return row_sums(torch.from_numpy(z * z + DEPTH - DEPTH * np.cos(tau * z)))

    @np.errstate(all="ignore")
    def excess(self, x: Tensor) -> Tensor:
        return torch.from_numpy(self._f(x.numpy()) - self._f(self.optimum.numpy()))

    def _f(self, x: Floats) -> Floats:
        f: Floats = (x - self._center) ** 2 - self._height * np.cos(tau * (x - self._trough))
        return f

    def _minimize(self) -> Floats:
        """The minimum lies between v̄ and the trough nearest to it, where f′ changes sign once."""
        low, high = np.minimum(self._center, self._trough), np.maximum(self._center, self._trough)
        for _ in range(60):
            middle = (low + high) / 2
            rising = middle - self._center + pi * self._height * np.sin(tau * (middle - self._trough)) > 0
            low, high = np.where(rising, low, middle), np.where(rising, middle, high)
        return np.asarray(low)
