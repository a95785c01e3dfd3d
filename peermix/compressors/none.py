from torch import Tensor

from peermix.arrays import Tensors
from peermix.compressors.base import Compressor, Generators


class Identity(Compressor):
    """Sends every coordinate as it is."""

    kind: str = "none"

    def encode(self, vectors: Tensor, generators: Generators) -> Tensors:
        return {"values": vectors}

    def add_decoded(self, target: Tensor, message: Tensors) -> None:
        target += message["values"]

    def stable_gamma(self, dimension: int) -> float:
        return 1.0
