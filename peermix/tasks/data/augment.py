"""The usual augmentation for small images."""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional


def crop_and_flip(inputs: Tensor, rng: np.random.Generator) -> Tensor:
    """Pad each image with zeros by an eighth of its side, crop it to size at random, and mirror it half of the time."""
    samples, _, height, width = inputs.shape
    pad_rows, pad_columns = height // 8, width // 8
    tops = torch.from_numpy(rng.integers(2 * pad_rows + 1, size=samples))
    lefts = torch.from_numpy(rng.integers(2 * pad_columns + 1, size=samples))
    mirrored = torch.from_numpy(np.flatnonzero(rng.random(samples) < 0.5))

    padded = functional.pad(inputs, (pad_columns, pad_columns, pad_rows, pad_rows))
    windows = padded.unfold(2, height, 1).unfold(3, width, 1)  # a view of every possible crop
    crops = windows[torch.arange(samples), :, tops, lefts]
    crops[mirrored] = crops[mirrored].flip(-1)
    return crops.contiguous()
