"""Names for the array types that recur."""

from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

Indices = NDArray[np.int64]
Floats = NDArray[np.float64]
Mask = NDArray[np.bool_]
Tensors = dict[str, Tensor]
Memory = dict[str, Any]  # what an aggregator or an attack keeps from round to round


def alike(theirs: Tensor, own: Tensor) -> bool:
    """What a neighbour sends in another shape or type counts as missing. Compiled loops check no bounds."""
    return (theirs.shape, theirs.dtype) == (own.shape, own.dtype)


def all_alike(theirs: Tensors, own: Tensors) -> bool:
    return theirs.keys() == own.keys() and all(alike(theirs[name], part) for name, part in own.items())


def bytes_as_tensor(content: bytes) -> Tensor:
    return torch.from_numpy(np.frombuffer(content, dtype=np.uint8).copy())
