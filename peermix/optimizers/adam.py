from typing import Annotated

import torch
from pydantic import Field
from torch import Tensor

from peermix.arrays import Tensors
from peermix.kinds import NonNegative, Positive
from peermix.optimizers.base import Optimizer
from peermix.primitives import add_scaled

Decay = Annotated[NonNegative, Field(lt=1)]


class Adam(Optimizer):
    """Adam as `torch.optim.Adam` defines it: weight decay is part of the gradient, unlike in AdamW."""

    kind: str = "adam"
    lr: NonNegative = 0.001
    betas: tuple[Decay, Decay] = (0.9, 0.999)
    eps: Positive = 1e-8

    def start(self, x: Tensor) -> Tensors:
        return {"mean": torch.zeros_like(x), "square": torch.zeros_like(x)}

    def direction(self, gradient: Tensor, state: Tensors, round: int) -> Tensor:
        beta1, beta2 = self.betas
        mean, square = state["mean"], state["square"]
        add_scaled(mean.mul_(beta1), gradient, 1 - beta1)
        add_scaled(square.mul_(beta2), gradient.mul_(gradient), 1 - beta2)
        spread = torch.div(square, 1 - beta2**round, out=gradient).sqrt_().add_(self.eps)
        return torch.div(mean, spread, out=gradient).div_(1 - beta1**round)
