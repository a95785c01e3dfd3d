"""A fully connected network with ReLU activations."""

import math
from itertools import pairwise
from typing import Self

from pydantic import Field, model_validator
from torch import Tensor, nn

from peermix.kinds import Count
from peermix.limits import check_model, check_parameters
from peermix.tasks.models.base import Model

MOST_LAYERS = 1000


class Mlp(Model):
    kind: str = "mlp"
    widths: tuple[Count, ...] = Field(default=(128,), min_length=1, max_length=MOST_LAYERS)
    batch_norm: bool = False

    @model_validator(mode="after")
    def _is_not_too_large(self) -> Self:
        check_parameters(self._parameters(features=1, classes=1))
        return self

    def _parameters(self, features: int, classes: int) -> int:
        return sum((fan_in + 1) * width for fan_in, width in pairwise((features, *self.widths, classes)))

    def build(self, shape: tuple[int, ...], classes: int) -> nn.Module:
        check_model(self._parameters(math.prod(shape), classes))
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
