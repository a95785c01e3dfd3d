import math
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from peermix.arrays import Indices, Tensors
from peermix.compressors.base import Generators
from peermix.compressors.packing import pack_indices, set_columns, unpack_indices
from peermix.compressors.sparse import Sparse
from peermix.primitives import compiled

TUNED_GAMMA = {0.01: 0.0375, 0.1: 0.15, 0.5: 0.45, 1.0: 1.0}  # by density; up to 0.5, from Koloskova et al. 2019
STRETCH = 4096
SAMPLE_STRIDE = 61  # a prime, so that the sample does not follow one column of a weight matrix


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


def largest_in_rows(vectors: Tensor, k: int) -> Tensor:
    """Each row's ascending indices of its k largest magnitudes."""
    if vectors.is_cpu:
        return torch.from_numpy(np.stack([largest(row, k) for row in vectors.numpy()]))
    magnitudes = vectors.abs().nan_to_num_(nan=torch.inf, posinf=torch.inf)
    cut = magnitudes.topk(k, sorted=False).values.amin(1, keepdim=True)
    above, tied = magnitudes > cut, magnitudes == cut
    return set_columns(above | tied & (tied.cumsum(1, dtype=torch.int32) <= k - above.sum(1, keepdim=True)), k)


def largest(vector: NDArray[np.floating], k: int) -> Indices:
    """The ascending indices of the k largest magnitudes.

    A sample gives a threshold that slightly more than k values pass, so that only those need ranking.
    """
    # As integers, magnitudes keep their order and NaN ranks first: a diverged agent still sends k values.
    bits = vector.view(f"i{vector.itemsize}")
    unsigned = bits.dtype.type(np.iinfo(bits.dtype).max)
    sample, expected = bits[::SAMPLE_STRIDE] & unsigned, k / SAMPLE_STRIDE
    threshold = _kth_largest(sample, min(len(sample), math.ceil(expected + 4 * math.sqrt(expected) + 2)))
    candidates: Indices = _at_least(bits, unsigned, bits.dtype.type(threshold))
    if len(candidates) < k:
        candidates = np.arange(len(vector))
    survivors = bits[candidates] & unsigned
    cut = _kth_largest(survivors, k)
    chosen = survivors > cut
    chosen[np.flatnonzero(survivors == cut)[: k - np.count_nonzero(chosen)]] = True
    return candidates.compress(chosen)


@compiled
def _at_least(bits: Any, unsigned: Any, threshold: Any) -> Any:
    """`np.flatnonzero(bits & unsigned >= threshold)`, in one pass. Flags are read eight at a time, as most are 0."""
    found, count = np.empty(len(bits) + 8, np.int64), 0
    flags = np.zeros(STRETCH, np.uint8)
    words = flags.view(np.uint64)
    for first in range(0, len(bits), STRETCH):
        stretch = bits[first : first + STRETCH]
        for i in range(len(stretch)):
            flags[i] = bits.dtype.type(stretch[i] & unsigned) >= threshold
        flags[len(stretch) :] = 0
        for word in range(len(words)):
            if words[word]:
                for i in range(8 * word, 8 * word + 8):
                    found[count] = first + i
                    count += flags[i]
    return found[:count]


def _kth_largest(values: NDArray[np.integer], k: int) -> int:
    return int(np.partition(values, -k)[-k])
