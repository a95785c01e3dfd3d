import math
from typing import Annotated

import numpy as np
import torch
from pydantic import Field
from torch import Tensor

from peermix.arrays import Tensors
from peermix.compressors.base import Compressor, Generators
from peermix.compressors.packing import pack_bits, unpack_bits
from peermix.kinds import Integer
from peermix.primitives import square_norms


class Qsgd(Compressor):
    """Rounds v/‖v‖ at random to a multiple of 1/s, without bias, then divides by τ so that it contracts.

    `bits` is what a coordinate takes on the wire, its sign included, so s = 2^(bits − 1) − 1.
    """

    kind: str = "qsgd"
    bits: Annotated[Integer, Field(ge=2, le=16)] = 8

    @property
    def levels(self) -> int:
        return (1 << (self.bits - 1)) - 1

    @property
    def _octets(self) -> range:
        """Where each whole byte of a code starts. The bits that are left over travel in planes."""
        return range(0, self.bits - 7, 8)

    @property
    def _planes(self) -> range:
        return range(8 * len(self._octets), self.bits)

    def tau(self, dimension: int) -> float:
        return 1 + min(dimension / self.levels**2, math.sqrt(dimension) / self.levels)

    def encode(self, vectors: Tensor, generators: Generators) -> Tensors:
        s, dimension = self.levels, vectors.shape[1]
        step = (square_norms(vectors).sqrt() / s).to(vectors)[:, None].clamp_(min=torch.finfo(vectors.dtype).tiny)
        dither = torch.from_numpy(np.stack([rng.random(dimension, dtype=np.float32) for rng in generators]))
        codes = (vectors / step).add_(dither.to(vectors.device)).floor_().clamp_(-s, s).int().add_(s)
        octets = {f"octet {bit}": (codes >> bit).to(torch.uint8) for bit in self._octets}
        planes = {f"plane {bit}": pack_bits((codes >> bit).to(torch.uint8) & 1) for bit in self._planes}
        return octets | planes | {"scale": step / self.tau(dimension)}

    def add_decoded(self, target: Tensor, message: Tensors) -> None:
        codes = torch.zeros_like(target, dtype=torch.uint8 if self.bits <= 8 else torch.int32)
        for bit in self._octets:
            codes.add_(message[f"octet {bit}"], alpha=1 << bit)
        for bit in self._planes:
            codes.add_(unpack_bits(message[f"plane {bit}"], target.shape[1]), alpha=1 << bit)
        target += codes.to(target.dtype).sub_(self.levels).mul_(message["scale"])

    def stable_gamma(self, dimension: int) -> float:
        return float(f"{1 / self.tau(dimension):.3g}")
