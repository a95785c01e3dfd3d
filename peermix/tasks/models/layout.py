"""Convolutions take a sixth to a third less time on images whose channels lie next to each other."""

import torch
from torch import Tensor, nn


def with_channels_last(module: nn.Module) -> nn.Module:
    module.register_forward_pre_hook(_rearrange)  # a further layer would rename the state_dict's keys
    return module


def _rearrange(module: nn.Module, arguments: tuple[Tensor]) -> tuple[Tensor]:
    return (arguments[0].clone(memory_format=torch.channels_last),)  # `to` would leave one channel as it is
