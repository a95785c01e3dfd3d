"""What the compressors that keep k coordinates have in common."""

import math
from typing import Literal, Self

import torch
from pydantic import model_validator
from torch import Tensor

from peermix.arrays import Tensors
from peermix.compressors.base import Compressor
from peermix.errors import InputError
from peermix.kinds import Count, Share
from peermix.tasks.base import Facts


class Sparse(Compressor):
    fraction: Share | None = None
    k: Count | None = None
    values: Literal["float64", "float32", "float16", "int8"] | None = None

    @model_validator(mode="after")
    def _one_size(self) -> Self:
        if (self.fraction is None) == (self.k is None):
            raise ValueError("give either `fraction` or `k`")
        return self

    def resolve(self, facts: Facts) -> Self:
        if self.kept(facts.parameters) > facts.parameters:
            raise InputError(f"algorithm.compressor.k: is {self.k}, but there are only {facts.parameters} parameters")
        return self.replace(values=self.values or facts.dtype)

    def kept(self, dimension: int) -> int:
        # Rounded first, because 0.29 * 100 is 28.999… in binary.
        return self.k or max(1, math.floor(round((self.fraction or 0) * dimension, 6)))

    def _encode_values(self, values: Tensor) -> Tensors:
        if self.values not in ("float16", "int8"):
            return {"values": values.to(getattr(torch, self.values) if self.values else values.dtype)}
        # Relative to the largest, so that narrow types neither overflow nor vanish.
        scale = values.abs().amax(1, keepdim=True).clamp_(min=127 * torch.finfo(values.dtype).tiny)
        if self.values == "float16":
            return {"values": (values / scale).half(), "scale": scale}
        return {"values": (values / scale.div_(127)).round_().to(torch.int8), "scale": scale}

    def _add_values(self, target: Tensor, indices: Tensor, message: Tensors) -> None:
        values = message["values"].to(target.dtype)
        target.scatter_add_(1, indices, values * message["scale"] if "scale" in message else values)
