"""A fully connected network with ReLU activations."""

import math
from itertools import pairwise

from pydantic import Field
from torch import Tensor, nn

from peermix.kinds import Count
from peermix.tasks.models.base import Model


class Mlp(Model):
    kind: str = "mlp"
    widths: tuple[Count, ...] = Field(default=(128,), min_length=1)
    batch_norm: bool = False

    def build(self, shape: tuple[int, ...], classes: int) -> nn.Module:
        layers: list[nn.Module] = []
        for fan_in, width in pairwise((math.prod(shape), *self.widths)):
            layers.append(nn.Linear(fan_in, width))
            if self.batch_norm:
                layers.append(nn.BatchNorm1d(width))
            layers.append(nn.ReLU())
        return FlatSequential(*layers, nn.Linear(self.widths[-1], classes))


class FlatSequential(nn.Sequential):
    """Flattens its inputs without a layer for it, so that the first `nn.Linear` keeps the key `0`."""

    def forward(self, inputs: Tensor) -> Tensor:
        activations = inputs.flatten(1)
        for layer in self:
            activations = layer(activations)
        return activations
