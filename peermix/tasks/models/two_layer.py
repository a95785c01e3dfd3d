"""The network of the width study: f(x) = m^(−1/2) Σ_j b_j max(0, ⟨x, θ_j⟩), in which only θ is trained."""

import math
from typing import Annotated

import torch
from pydantic import Field
from torch import Tensor, nn

from peermix.kinds import Count
from peermix.limits import MOST_PARAMETERS, check_model, require_memory
from peermix.tasks.models.base import Model


class TwoLayer(Model):
    kind: str = "two-layer"
    width: Annotated[Count, Field(le=MOST_PARAMETERS)] = 128

    def build(self, shape: tuple[int, ...], classes: int) -> nn.Module:
        check_model(math.prod(shape) * self.width)
        require_memory(12 * classes * self.width, "task.model: its fixed second layer")
        return TwoLayerNetwork(math.prod(shape), self.width, classes)


class TwoLayerNetwork(nn.Module):
    signs: Tensor

    def __init__(self, features: int, width: int, classes: int) -> None:
        super().__init__()
        self.hidden = nn.Linear(features, width, bias=False)
        self.register_buffer("signs", torch.randint(2, (classes, width)) * 2.0 - 1.0)

    def forward(self, inputs: Tensor) -> Tensor:
        activations = torch.relu(self.hidden(inputs.flatten(1)))
        return activations @ self.signs.T / math.sqrt(self.hidden.out_features)
