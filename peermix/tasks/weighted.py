"""Gives each site the say of its number of samples."""

from torch import Tensor

from peermix.tasks.base import EVERYONE
from peermix.tasks.trainer import Trainer


class WeightedTrainer(Trainer):
    """With g_i scaled by N n_i / Σ n_j, the agents' mean gradient is that of all samples pooled."""

    def gradient(self, x: Tensor, tick: int, rows: slice = EVERYONE) -> Tensor:
        gradient = super().gradient(x, tick, rows)
        return gradient.mul_(gradient.new_tensor(self.holdings.relative_sizes[rows])[:, None])
