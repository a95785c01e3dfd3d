from typing import Annotated, Self

import torch
from pydantic import Field, model_validator
from torch import Tensor

from peermix.arrays import Tensors
from peermix.kinds import NonNegative
from peermix.optimizers.base import Optimizer
from peermix.primitives import add_scaled


class Sgd(Optimizer):
    """Stochastic gradient descent, with momentum as `torch.optim.SGD` defines it."""

    kind: str = "sgd"
    lr: NonNegative = 0.1
    momentum: Annotated[NonNegative, Field(lt=1)] = 0.0
    nesterov: bool = False

    @model_validator(mode="after")
    def _nesterov_needs_momentum(self) -> Self:
        if self.nesterov and not self.momentum:
            raise ValueError("`nesterov` needs a `momentum` above 0")
        return self

    def start(self, x: Tensor) -> Tensors:
        return {"velocity": torch.zeros_like(x)} if self.momentum else {}

    def direction(self, gradient: Tensor, state: Tensors, round: int) -> Tensor:
        if not self.momentum:
            return gradient
        velocity = state["velocity"].mul_(self.momentum).add_(gradient)
        if not self.nesterov:
            return velocity
        add_scaled(gradient, velocity, self.momentum)
        return gradient
