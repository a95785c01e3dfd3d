"""The critical consensus distance (Kong et al. 2021): ησ²/(LN) + ‖∇f(x̄)‖²/(8L²).

While mean ‖x_i − x̄‖² stays below it, decentralized SGD converges at the rate of centralized SGD.
"""

import numpy as np
import torch
from torch import Tensor

from peermix.arrays import Tensors
from peermix.engine.agents import BlockAgents
from peermix.engine.collectives import honest_average
from peermix.engine.courier import Courier
from peermix.primitives import row_sums, square_norms
from peermix.randomness import generator
from peermix.state import freeze, thaw

BATCHES = 4  # for each agent's gradient and its variance
DIRECTIONS = 10  # in which the Hessian is probed
# As a share of ‖x̄‖. A network's must cross many of its ReLUs' kinks, or the few that it crosses pass for curvature.
NUDGE = {torch.float32: 1e-2, torch.float64: 1e-6}
NOTHING_NEW = 1e-5  # the share of a vector that rounding may leave outside a basis that spans it


class CriticalDistance:
    """One measurement at the average model `center`, which has a row for each trial.

    Every block takes the same steps whatever it hears. A mean that fails is NaN, and so is all that follows from it.
    """

    def __init__(self, agents: BlockAgents, courier: Courier, center: Tensor | None) -> None:
        self._agents, self._courier, self._block = agents, courier, agents.block
        self._center = self._or_nan(center, agents.x.shape[1]).to(agents.x)

    def measure(self, step_size: float) -> Tensors:
        learner, n = self._agents.learner, self._block.placement.honest_on(self._courier.present)
        untouched = freeze(learner)  # a gradient leaves traces in the running loss and the batch statistics
        first = self._gradients(self._center, batch=0)
        gradient, variance = self._gradient_and_variance(first)
        smoothness = self._smoothness(first)
        thaw(learner, untouched, self._block.device)
        # The noise that is left in the mean would otherwise count as gradient.
        square_norm = (square_norms(gradient) - variance / (n * BATCHES)).clamp(min=0)
        return {
            "critical_distance": step_size * variance / (smoothness * n) + square_norm / (8 * smoothness**2),
            "gradient_variance": variance,
            "gradient_square_norm": square_norm,
            "smoothness": smoothness,
        }

    def _gradient_and_variance(self, first: Tensor) -> tuple[Tensor, Tensor]:
        """∇f(x̄) and σ², the variance of a batch's gradient about its own agent's. By Welford's method."""
        mean, squares = first.clone(), torch.zeros(len(first), dtype=torch.float64)
        for seen in range(1, BATCHES):
            deviation = self._gradients(self._center, batch=seen).sub_(mean)
            squares += square_norms(deviation) * (seen / (seen + 1))
            mean += deviation.div_(seen + 1)
        return self._mean(mean), self._mean(squares[:, None] / (BATCHES - 1))[:, 0]

    def _smoothness(self, first: Tensor) -> Tensor:
        """L, the largest |eigenvalue| of f's Hessian H at x̄, by Lanczos's method on differences of gradients."""
        center, (trials, dimension) = self._center, self._center.shape
        nudge = NUDGE[center.dtype] * _norms(center).clamp(min=1)

        def hessian_times(direction: Tensor) -> Tensor:
            return self._mean(self._gradients(center + (nudge * direction).to(center.dtype), batch=0) - first) / nudge

        noise = np.stack([generator(seed, "smoothness").standard_normal(dimension) for seed in self._block.seeds])
        # Starting from H · noise keeps the search among the parameters that are trained.
        product = hessian_times(_orthonormal(torch.from_numpy(noise).to(center.device), []))
        basis: list[Tensor] = []
        projected = np.zeros((trials, DIRECTIONS, DIRECTIONS))  # VᵀHV
        for j in range(min(DIRECTIONS, dimension)):
            basis.append(_orthonormal(product, basis).to(center.dtype))
            product = hessian_times(basis[j])
            # Only the upper triangle: the lower would add the jumps of a ReLU network's gradient to its curvature.
            projected[:, : j + 1, j] = torch.stack([row_sums(product * each) for each in basis], 1).numpy()
        largest = np.abs(np.linalg.eigvalsh(np.nan_to_num(projected, posinf=0, neginf=0), UPLO="U")).max(1)
        return torch.from_numpy(np.where(np.isfinite(projected).all((1, 2)), largest, np.nan))

    def _gradients(self, point: Tensor, batch: int) -> Tensor:
        """Every agent's, at its trial's point, on one of the batches that it is about to train on."""
        x = point.repeat_interleave(len(self._block.agents), 0)
        return self._agents.learner.gradient(x, self._agents.tick + 1 + batch)

    def _mean(self, rows: Tensor) -> Tensor:
        return self._or_nan(honest_average(rows, self._block, self._courier), rows.shape[1]).to(rows.device)

    def _or_nan(self, mean: Tensor | None, width: int) -> Tensor:
        return torch.full((self._block.trials, width), torch.nan, dtype=torch.float64) if mean is None else mean


def _orthonormal(rows: Tensor, basis: list[Tensor]) -> Tensor:
    """What the basis leaves of each row, at length 1; or zeros, where that is only rounding."""
    rest = rows.clone()
    for each in basis:
        rest -= row_sums(rest * each).to(rest.device)[:, None] * each
    length = _norms(rest)
    return torch.where(length <= NOTHING_NEW * _norms(rows), 0, rest / length)


def _norms(rows: Tensor) -> Tensor:
    return square_norms(rows).sqrt().to(rows.device)[:, None]
