"""Exact selection of the largest magnitudes. Ties go to the lower index, and NaN ranks first."""

import math
from typing import Any

import numpy as np
import torch
from torch import Tensor

from peermix.compressors.packing import set_columns
from peermix.primitives import compiled

STRETCH = 4096
SAMPLE_STRIDE = 61  # a prime, so that the sample does not follow one column of a weight matrix


def largest_in_rows(vectors: Tensor, k: int) -> Tensor:
    """Each row's ascending indices of its k largest magnitudes."""
    if vectors.is_cpu:
        bits = np.ascontiguousarray(vectors.numpy()).view(f"i{vectors.itemsize}")
        return torch.from_numpy(_largest_in_rows(bits, k))
    magnitudes = vectors.abs().nan_to_num_(nan=torch.inf, posinf=torch.inf)
    cut = magnitudes.topk(k, sorted=False).values.amin(1, keepdim=True)
    above, tied = magnitudes > cut, magnitudes == cut
    return set_columns(above | tied & (tied.cumsum(1, dtype=torch.int32) <= k - above.sum(1, keepdim=True)), k)


@compiled
def _largest_in_rows(rows: Any, k: int) -> Any:
    """On the values' bits: without the sign, those keep the magnitudes' order.

    A sample gives a threshold that slightly more than k values pass, so that only those need ranking.
    """
    (count, width), expected = rows.shape, k / SAMPLE_STRIDE
    chosen, candidates = np.empty((count, k), np.int64), np.empty(width + 8, np.int64)
    sizes, unsigned = np.empty(width, rows.dtype), rows.dtype.type(np.iinfo(rows.dtype).max)
    for row in range(count):
        bits, sampled = rows[row], (width - 1) // SAMPLE_STRIDE + 1
        for i in range(sampled):
            sizes[i] = bits[i * SAMPLE_STRIDE] & unsigned
        threshold = _kth_largest(sizes[:sampled], math.ceil(expected + 4 * math.sqrt(expected) + 2))
        passed = _find_at_least(bits, unsigned, threshold, candidates)
        if passed < k:
            passed = _find_at_least(bits, unsigned, rows.dtype.type(0), candidates)
        for i in range(passed):
            sizes[i] = bits[candidates[i]] & unsigned
        cut = _kth_largest(sizes[:passed], k)
        ties, taken, i = k - _count_above(sizes[:passed], cut), 0, 0
        while taken < k:
            chosen[row, taken] = candidates[i]
            ties -= sizes[i] == cut
            taken += (sizes[i] > cut) | ((sizes[i] == cut) & (ties >= 0))
            i += 1
    return chosen


@compiled
def _find_at_least(bits: Any, unsigned: Any, threshold: Any, found: Any) -> int:
    """Writes their indices to `found`, and returns their number. Flags are read eight at a time, as most are 0."""
    flags, count = np.zeros(STRETCH, np.uint8), 0
    words = flags.view(np.uint64)
    for first in range(0, len(bits), STRETCH):
        stretch = bits[first : first + STRETCH]
        for i in range(len(stretch)):
            flags[i] = bits.dtype.type(stretch[i] & unsigned) >= threshold
        flags[len(stretch) :] = 0
        for word in range((len(stretch) + 7) // 8):
            if words[word]:
                for i in range(8 * word, 8 * word + 8):
                    found[count] = first + i
                    count += flags[i]
    return count


@compiled
def _kth_largest(values: Any, k: int) -> Any:
    """0 if there are fewer. Bit by bit from the top, since counting vectorizes and partitioning does not."""
    found = 0
    for bit in range(8 * values.itemsize - 2, -1, -1):
        if _count_above(values, values.dtype.type((found | 1 << bit) - 1)) >= k:
            found |= 1 << bit
    return values.dtype.type(found)


@compiled
def _count_above(values: Any, bound: Any) -> int:
    count = 0
    for i in range(len(values)):
        count += values[i] > bound
    return count
