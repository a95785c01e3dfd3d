"""Multinomial logistic regression."""

import math

from torch import Tensor, nn

from peermix.limits import check_model
from peermix.tasks.models.base import Model


class Linear(Model):
    kind: str = "linear"

    def build(self, shape: tuple[int, ...], classes: int) -> nn.Module:
        check_model((math.prod(shape) + 1) * classes)
        layer = nn.Linear(math.prod(shape), classes)
        layer.register_forward_pre_hook(_flatten)  # a wrapping module would rename the state_dict's keys
        return layer


def is_linear_model(module: nn.Module) -> bool:
    return _flatten in module._forward_pre_hooks.values()


def _flatten(layer: nn.Module, arguments: tuple[Tensor]) -> tuple[Tensor]:
    return (arguments[0].flatten(1),)
