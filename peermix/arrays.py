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


def bytes_as_tensor(content: bytes) -> Tensor:
    return torch.from_numpy(np.frombuffer(content, dtype=np.uint8).copy())
