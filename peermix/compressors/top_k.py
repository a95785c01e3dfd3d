import math

import numpy as np
import torch
from torch import Tensor

from peermix.arrays import Tensors
from peermix.compressors.base import Generators
from peermix.compressors.packing import pack_indices, unpack_indices
from peermix.compressors.selection import largest_in_rows
from peermix.compressors.sparse import Sparse

TUNED_GAMMA = {0.01: 0.0375, 0.1: 0.15, 0.5: 0.45, 1.0: 1.0}  # by density; up to 0.5, from Koloskova et al. 2019


class TopK(Sparse):
    """Keeps the k coordinates of largest magnitude, exactly. Ties go to the lower index."""

    kind: str = "top-k"

    def encode(self, vectors: Tensor, generators: Generators) -> Tensors:
        dimension = vectors.shape[1]
        indices = largest_in_rows(vectors, self.kept(dimension))
        return pack_indices(indices, dimension) | self._encode_values(vectors.gather(1, indices))

    def add_decoded(self, target: Tensor, message: Tensors) -> None:
        dimension = target.shape[1]
        indices = unpack_indices(message, self.kept(dimension), dimension)
        if indices.max() >= dimension:  # a malformed message, which the screen will then reject
            target[(indices >= dimension).any(1)] = torch.nan
            indices.clamp_(max=dimension - 1)
        self._add_values(target, indices, message)

    def stable_gamma(self, dimension: int) -> float:
        density = self.kept(dimension) / dimension
        tuned = math.exp(np.interp(math.log(density), np.log([*TUNED_GAMMA]), np.log([*TUNED_GAMMA.values()])))
        return float(f"{min(tuned, 3.75 * density):.3g}")
