from torch import Tensor

from peermix.arrays import Tensors
from peermix.compressors.base import Compressor, Generators
from peermix.compressors.packing import pack_bits, unpack_bits
from peermix.primitives import row_sums


class Sign(Compressor):
    """One bit a coordinate, scaled by ‖v‖₁/d. Zero counts as positive."""

    kind: str = "sign"

    def encode(self, vectors: Tensor, generators: Generators) -> Tensors:
        scale = row_sums(vectors.abs()) / vectors.shape[1]
        return {"positive": pack_bits(vectors >= 0), "scale": scale.to(vectors)[:, None]}

    def add_decoded(self, target: Tensor, message: Tensors) -> None:
        signs = unpack_bits(message["positive"], target.shape[1]).to(target.dtype).mul_(2).sub_(1)
        target += signs.mul_(message["scale"])

    def stable_gamma(self, dimension: int) -> float:
        return 0.45  # tuned by Koloskova et al. 2019
