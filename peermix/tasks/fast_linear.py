"""Large linear layers through oneDNN.

PyTorch multiplies matrices with MKL, which leaves AVX-512 unused on AMD processors. oneDNN ships in the same wheel,
uses it on any make, and there takes half the time.
"""

from typing import Any

import torch
from torch import Tensor, nn

SMALLEST_LAYER = 2**15  # weights; below this, the call costs more than it saves


def pays_off(device: torch.device) -> bool:
    has_both = torch.backends.mkldnn.is_available() and torch.backends.cpu.get_cpu_capability() == "AVX512"
    return has_both and device.type == "cpu"


def accelerate(module: nn.Module) -> None:
    for layer in module.modules():
        if type(layer) is nn.Linear and layer.weight.numel() >= SMALLEST_LAYER:
            layer.__class__ = OneDnnLinear


def decelerate(module: nn.Module) -> None:
    """Plain layers again, which run on any device and unpickle without peermix."""
    for layer in module.modules():
        if type(layer) is OneDnnLinear:
            layer.__class__ = nn.Linear  # type: ignore[assignment]


class OneDnnLinear(nn.Linear):
    def forward(self, input: Tensor) -> Tensor:
        outputs: Tensor = _Product.apply(input.reshape(-1, self.in_features), self.weight, self.bias)
        return outputs.view(*input.shape[:-1], self.out_features)


def product(left: Tensor, right: Tensor, bias: Tensor | None = None) -> Tensor:
    """left · rightᵀ + bias"""
    result: Tensor = torch.ops.mkldnn._linear_pointwise.default(left, right, bias, "none", [], "")
    return result


class _Product(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, inputs: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        ctx.save_for_backward(inputs, weight)
        return product(inputs, weight, bias)

    @staticmethod
    def backward(ctx: Any, *upstream: Tensor) -> tuple[Tensor | None, ...]:
        (gradient,), (inputs, weight) = upstream, ctx.saved_tensors
        gradient = gradient.contiguous()
        for_inputs, for_weight, for_bias = ctx.needs_input_grad
        return (
            product(gradient, weight.t()) if for_inputs else None,
            product(gradient.t(), inputs.contiguous().t()) if for_weight else None,
            gradient.sum(0) if for_bias else None,
        )
