"""Which of a network's parameters a ticket may drop, and a classifier that trains only the rest."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor

from peermix.compressors.selection import largest_in_rows
from peermix.tasks.base import EVERYONE
from peermix.tasks.network import Layer
from peermix.tasks.trainer import Trainer


@dataclass(frozen=True)
class Pruning:
    """Each layer keeps `density` of its weights. Biases and normalization are always kept."""

    initial: Tensor
    layers: list[Layer]
    density: float

    def top(self, scores: Tensor, density: float | None = None) -> Tensor:
        """A mask of 0s and 1s that keeps each layer's largest |score|. Ties go to the lower index."""
        mask = torch.ones_like(scores)
        for layer in self.layers:
            # Rounded first, because 0.29 * 100 is 28.999… in binary.
            count = max(1, math.floor(round((density or self.density) * layer.size, 6)))
            mask[layer.columns].zero_().index_fill_(0, largest_in_rows(scores[None, layer.columns], count)[0], 1)
        return mask

    def signed_constants(self) -> Tensor:
        """±√(2 / (fan-in · density)), which keeps the activations' variance through a pruned layer."""
        weights = self.initial.clone()
        for layer in self.layers:
            size = math.sqrt(2 / (layer.fan_in * self.density))
            weights[layer.columns].fill_(size).copysign_(self.initial[layer.columns])
        return weights


class Pruned(Trainer):
    saved = (*Trainer.saved, "mask")

    mask: Tensor | None = None  # until the search is over

    def gradient(self, x: Tensor, tick: int, rows: slice = EVERYONE) -> Tensor:
        gradient = super().gradient(x, tick, rows)
        return gradient if self.mask is None else gradient.mul_(self.mask)
