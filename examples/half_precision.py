import torch
from torch import Tensor

from peermix.plugin import Compressor, Generators, Tensors

LARGEST = torch.finfo(torch.float16).max


class HalfPrecision(Compressor):
    """Sends every coordinate in 16 bits."""

    kind: str = "half"

    def encode(self, vectors: Tensor, generators: Generators) -> Tensors:
        return {"values": vectors.clamp(-LARGEST, LARGEST).half()}

    def add_decoded(self, target: Tensor, message: Tensors) -> None:
        target += message["values"]

    def stable_gamma(self, dimension: int) -> float:
        return 1.0
