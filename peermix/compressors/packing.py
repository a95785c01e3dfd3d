"""Small integers in as few bytes as they need. Everything works on rows of equal length."""

import math

import numpy as np
import torch
from torch import Tensor

from peermix.arrays import Tensors

LOW_PARTS = {0: np.uint8, 8: np.uint8, 16: np.uint16}


def pack_bits(bits: Tensor) -> Tensor:
    return torch.from_numpy(np.packbits(bits.numpy(), axis=-1))


def unpack_bits(packed: Tensor, count: int) -> Tensor:
    """The bits as 0 or 1, in uint8."""
    return torch.from_numpy(np.unpackbits(packed.numpy(), axis=-1, count=count))


def pack_indices(indices: Tensor, universe: int) -> Tensors:
    """Elias–Fano coding of ascending indices: the low bytes as they are, and the gaps between the rest in unary.

    At 1% density an index takes 1.17 bytes, and the size does not depend on which indices were chosen.
    """
    rows, count = indices.shape
    shift = _low_bits(count, universe)
    marks = torch.zeros(rows, _marks(count, universe, shift), dtype=torch.bool)
    marks.scatter_(1, (indices >> shift) + torch.arange(count), True)
    low = indices.numpy()[:, : count if shift else 0].astype(LOW_PARTS[shift])
    return {"index_high": pack_bits(marks), "index_low": torch.from_numpy(low.view(np.uint8))}


def unpack_indices(message: Tensors, count: int, universe: int) -> Tensor:
    shift = _low_bits(count, universe)
    marks = unpack_bits(message["index_high"], _marks(count, universe, shift)).numpy().view(np.bool_)
    positions = np.flatnonzero(marks).reshape(-1, count)
    high = positions - np.arange(count) - np.arange(len(marks))[:, None] * marks.shape[1]
    return torch.from_numpy(high << shift | message["index_low"].numpy().view(LOW_PARTS[shift]) if shift else high)


def _marks(count: int, universe: int, shift: int) -> int:
    return count + ((universe - 1) >> shift)


def _low_bits(count: int, universe: int) -> int:
    return min(LOW_PARTS, key=lambda shift: count * shift // 8 + math.ceil(_marks(count, universe, shift) / 8))
