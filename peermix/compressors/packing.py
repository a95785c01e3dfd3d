"""Small integers in as few bytes as they need. Everything works on rows of equal length."""

import math
from functools import lru_cache
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from peermix.arrays import Tensors
from peermix.primitives import compiled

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
    shift, length = _layout(count, universe)
    if indices.is_cpu:
        high, low = map(torch.from_numpy, _pack(indices.numpy(), shift, length))
    else:
        marks = indices.new_zeros(rows, length, dtype=torch.bool)
        high = pack_bits(marks.scatter_(1, (indices >> shift) + torch.arange(count, device=indices.device), True))
        low = indices[:, : count if shift else 0].to(LOW_PARTS[shift]).view(torch.uint8)
    return {"index_high": high, "index_low": low}


def unpack_indices(message: Tensors, count: int, universe: int) -> Tensor:
    """A row that `pack_indices` did not make may give indices past the universe, but never negative ones."""
    high, low, (shift, length) = message["index_high"], message["index_low"], _layout(count, universe)
    if high.is_cpu:
        return torch.from_numpy(_unpack(high.numpy(), low.numpy(), count, shift, length, universe))
    marks = unpack_bits(high, length).view(torch.bool)
    miscounted = (marks.count_nonzero(1) != count)[:, None]
    marks = torch.where(miscounted, torch.arange(length, device=marks.device) < count, marks)
    indices = set_columns(marks, count).sub_(torch.arange(count, device=marks.device))
    if shift:
        indices = indices << shift | low.view(LOW_PARTS[shift]).long() & (1 << shift) - 1
    return indices.masked_fill_(miscounted, universe)


def set_columns(marks: Tensor, count: int) -> Tensor:
    """Where each row is true, which must be `count` times."""
    return marks.nonzero()[:, 1].reshape(-1, count)


@compiled
def _pack(indices: Any, shift: int, length: int) -> Any:
    (rows, count), size = indices.shape, shift // 8
    high, low = np.zeros((rows, (length + 7) // 8), np.uint8), np.empty((rows, count * size), np.uint8)
    for row in range(rows):
        for i in range(count):
            mark = (indices[row, i] >> shift) + i
            high[row, mark >> 3] |= 128 >> (mark & 7)
        for byte in range(size):
            for i in range(count):
                low[row, i * size + byte] = indices[row, i] >> 8 * byte
    return high, low


@compiled
def _unpack(high: Any, low: Any, count: int, shift: int, length: int, universe: int) -> Any:
    indices, size = np.empty((len(high), count), np.int64), shift // 8
    for row in range(len(high)):
        found = 0
        for mark in range(length):
            if found < count:
                indices[row, found] = mark - found << shift
            found += high[row, mark >> 3] >> 7 - (mark & 7) & 1
        for byte in range(size):
            for i in range(count):
                indices[row, i] |= np.int64(low[row, i * size + byte]) << 8 * byte
        if found != count:
            indices[row] = universe
    return indices


def _places(like: Tensor) -> Tensor:
    return torch.arange(7, -1, -1, dtype=torch.uint8, device=like.device)


@lru_cache
def _layout(count: int, universe: int) -> tuple[int, int]:
    """How many low bits go as they are, and the length of the unary part."""
    lengths = {shift: count + ((universe - 1) >> shift) for shift in LOW_PARTS}
    return min(lengths.items(), key=lambda each: count * each[0] // 8 + math.ceil(each[1] / 8))
