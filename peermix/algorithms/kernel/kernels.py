"""The kernels κ. They take scaled, flattened inputs in float64, whose coordinates have a variance of about 1."""

import math
from abc import abstractmethod
from functools import partial
from typing import Annotated, Any

import numpy as np
import torch
from pydantic import Field
from torch import Tensor

from peermix.errors import InputError
from peermix.kinds import Kind, Number
from peermix.primitives import compiled_sum
from peermix.tasks.holdings import Holdings

Gram = partial[Tensor]  # κ(a_m, b_n) for all rows of a and b. Its keywords are the kernel's parameters.
Bandwidth = Annotated[Number, Field(ge=1e-3, le=1e6)]


class Kernel(Kind):
    @abstractmethod
    def fitted(self, holdings: Holdings) -> Gram:
        """With its defaults taken from the training set, so that all agents have the same."""


class Linear(Kernel):
    """The inner product, with a bias."""

    kind: str = "linear"

    def fitted(self, holdings: Holdings) -> Gram:
        return partial(linear)


class Chi2(Kernel):
    """The exponential χ² kernel, which suits histograms."""

    kind: str = "chi2"
    bandwidth: Bandwidth | None = None

    def fitted(self, holdings: Holdings) -> Gram:
        columns = holdings.columns()
        typical_sum = 2 * (columns.mean - columns.lowest).mean().item() or 1.0
        bandwidth = self.bandwidth or _usual_bandwidth(holdings) / math.sqrt(typical_sum)
        return partial(chi2, origin=columns.lowest, bandwidth=torch.tensor(bandwidth, dtype=torch.float64))


class Rbf(Kernel):
    """The Gaussian kernel with one bandwidth."""

    kind: str = "rbf"
    bandwidth: Bandwidth | None = None

    def fitted(self, holdings: Holdings) -> Gram:
        bandwidth = self.bandwidth or _usual_bandwidth(holdings)
        return partial(gaussian, bandwidth=torch.tensor(bandwidth, dtype=torch.float64))


class Gaussian(Kernel):
    """The Gaussian kernel with a bandwidth for each coordinate."""

    kind: str = "gaussian"
    bandwidths: tuple[Bandwidth, ...] | None = None

    def fitted(self, holdings: Holdings) -> Gram:
        if self.bandwidths is None:
            std = holdings.columns().std
            return partial(gaussian, bandwidth=_usual_bandwidth(holdings) * std.where(std > 0, 1.0))
        if len(self.bandwidths) != (coordinates := math.prod(holdings.shape)):
            raise InputError(
                f"algorithm.kernel.bandwidths: lists {len(self.bandwidths)}, but inputs have {coordinates} coordinates"
            )
        return partial(gaussian, bandwidth=torch.tensor(self.bandwidths, dtype=torch.float64))


def linear(a: Tensor, b: Tensor) -> Tensor:
    """(1 + ⟨a, b⟩/d) / 2. The constant is a bias, and the scale makes κ(a, a) about 1, as the other kernels' is."""
    return (a @ (b / a.shape[1]).T).add_(1).div_(2)


def gaussian(a: Tensor, b: Tensor, bandwidth: Tensor) -> Tensor:
    """exp(−Σ_k (a_k − b_k)² / 2σ_k²)"""
    a, b = a / bandwidth, b / bandwidth
    squares = a.square().sum(1, keepdim=True) + b.square().sum(1)
    return torch.addmm(squares, a, b.T, beta=-0.5).clamp_(max=0).exp_()


def chi2(a: Tensor, b: Tensor, origin: Tensor, bandwidth: Tensor) -> Tensor:
    """exp(−Σ_k (a_k − b_k)² / (a_k + b_k) / 2σ²), with inputs measured from `origin` so that none is negative."""
    distances = _chi2_distances((a - origin).clamp_(min=0).numpy(), (b - origin).clamp_(min=0).numpy())
    return (torch.from_numpy(distances) / (-2 * bandwidth**2)).exp_()


def _usual_bandwidth(holdings: Holdings) -> float:
    """Two random inputs are about √(2d) apart, where this gives κ = exp(−4)."""
    return math.sqrt(math.prod(holdings.shape)) / 2


@compiled_sum
def _chi2_distances(a: Any, b: Any) -> Any:
    distances = np.empty((len(a), len(b)))
    for m in range(len(a)):
        for n in range(len(b)):
            total = 0.0
            for k in range(a.shape[1]):
                total += (a[m, k] - b[n, k]) ** 2 / max(a[m, k] + b[n, k], 1e-300)
            distances[m, n] = total
    return distances
