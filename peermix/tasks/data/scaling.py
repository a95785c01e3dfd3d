"""How a set's inputs are standardized."""

import numpy as np
import torch

from peermix.tasks.data.base import Samples


def moments_of(samples: Samples) -> tuple[float, float]:
    """The mean and standard deviation of all inputs, with images scaled to [0, 1]."""
    if samples.inputs.is_floating_point():
        features = samples.inputs.numpy()
        moments = np.array([features.mean(dtype=np.float64), features.std(dtype=np.float64)]) / samples.peak
        center, spread = moments.astype(np.float32).tolist()  # rounded, as below, whatever their magnitude
        return center, spread or 1.0
    counts = torch.bincount(samples.inputs.reshape(-1)).double()
    shares, values = counts / counts.sum(), torch.arange(len(counts), dtype=torch.float64) / samples.peak
    mean = (shares * values).sum().item()
    std = (shares * (values - mean) ** 2).sum().sqrt().item()
    # Rounded, so that workers on different processors agree.
    return round(mean, 6), round(std, 6) or 1.0
