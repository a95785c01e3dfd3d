"""Small integers in as few bytes as they need. Everything works on rows of equal length."""

import math

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from peermix.arrays import Tensors

LOW_PARTS = {0: torch.uint8, 8: torch.uint8, 16: torch.int16}


def pack_bits(bits: Tensor) -> Tensor:
    if bits.is_cpu:
        return torch.from_numpy(np.packbits(bits.numpy(), axis=-1))
    octets = functional.pad(bits.to(torch.uint8), (0, -bits.shape[-1] % 8)).unflatten(-1, (-1, 8))
    return torch.sum(octets << _places(bits), -1, dtype=torch.uint8)


def unpack_bits(packed: Tensor, count: int) -> Tensor:
    """The bits as 0 or 1, in uint8."""
    if packed.is_cpu:
        return torch.from_numpy(np.unpackbits(packed.numpy(), axis=-1, count=count))
    return (packed[..., None] >> _places(packed) & 1).flatten(-2)[..., :count]


def pack_indices(indices: Tensor, universe: int) -> Tensors:
    """Elias–Fano coding of ascending indices: the low bytes as they are, and the gaps between the rest in unary.

    At 1% density an index takes 1.17 bytes, and the size does not depend on which indices were chosen.
    """
    rows, count = indices.shape
    shift = _low_bits(count, universe)
    marks = indices.new_zeros(rows, _marks(count, universe, shift), dtype=torch.bool)
    marks.scatter_(1, (indices >> shift) + torch.arange(count, device=indices.device), True)
    low = indices[:, : count if shift else 0].to(LOW_PARTS[shift])
    return {"index_high": pack_bits(marks), "index_low": low.view(torch.uint8)}


def unpack_indices(message: Tensors, count: int, universe: int) -> Tensor:
    """A row that `pack_indices` did not make may give indices past the universe, but never negative ones."""
    shift = _low_bits(count, universe)
    marks = unpack_bits(message["index_high"], _marks(count, universe, shift)).view(torch.bool)
    miscounted = marks.count_nonzero(1) != count
    if any_miscounted := bool(miscounted.any()):
        marks[miscounted] = torch.arange(marks.shape[1], device=marks.device) < count
    indices = set_columns(marks, count).sub_(torch.arange(count, device=marks.device))
    if shift:
        indices = indices << shift | message["index_low"].view(LOW_PARTS[shift]).long() & (1 << shift) - 1
    return indices.masked_fill_(miscounted[:, None], universe) if any_miscounted else indices


def set_columns(marks: Tensor, count: int) -> Tensor:
    """Where each row is true, which must be `count` times."""
    if marks.is_cpu:
        starts = np.arange(len(marks))[:, None] * marks.shape[1]
        return torch.from_numpy(np.flatnonzero(marks.numpy()).reshape(-1, count) - starts)
    return marks.nonzero()[:, 1].reshape(-1, count)


def _places(like: Tensor) -> Tensor:
    return torch.arange(7, -1, -1, dtype=torch.uint8, device=like.device)


def _marks(count: int, universe: int, shift: int) -> int:
    return count + ((universe - 1) >> shift)


def _low_bits(count: int, universe: int) -> int:
    return min(LOW_PARTS, key=lambda shift: count * shift // 8 + math.ceil(_marks(count, universe, shift) / 8))
