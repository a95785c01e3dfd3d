"""Kernel orthogonal matching pursuit: a smaller dictionary for nearly the same function."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from peermix.primitives import compiled

RIDGES = (1e-8, 1e-6, 1e-4, 1e-2, 1.0)  # relative to the largest κ(d, d); the first that rounding leaves positive


def prune(gram: Tensor, weights: Tensor, tolerance: float, most: int) -> tuple[Tensor, Tensor]:
    """The indices of the points that stay, and their new weights.

    It drops the point that is missed least and projects the function onto the rest, for as long as the result stays
    within `tolerance` of the original in the RKHS norm, or has more than `most` points.
    """
    kept, weights = torch.arange(len(gram)), weights.clone()
    size = _eliminate(_inverse(gram).numpy(), weights.numpy(), kept.numpy(), tolerance * tolerance, most)
    return kept[:size], weights[:size].clone()


def _inverse(gram: Tensor) -> Tensor:
    """Repeated points make a Gram matrix singular. A ridge can only overstate distances, so the bound still holds."""
    for ridge in RIDGES:
        ridged = gram.clone()
        ridged.diagonal().add_(ridge * gram.diagonal().max())
        factor, failed = torch.linalg.cholesky_ex(ridged)
        if not failed:
            break
    return torch.cholesky_inverse(factor).contiguous()


@compiled
def _eliminate(inverse: Any, weights: Any, kept: Any, budget: float, most: int) -> int:
    """Works in place, leaves the points that stay in front, and returns their number.

    With P the inverse Gram matrix, dropping point j costs ‖w_j‖² / P_jj. The projections are nested, so costs add up.
    """
    size, classes = weights.shape
    while size:
        j, least = 0, np.inf
        for n in range(size):
            square = 0.0
            for c in range(classes):
                square += weights[n, c] ** 2
            if square / inverse[n, n] < least:
                j, least = n, square / inverse[n, n]
        if least > budget and size <= most:
            break
        budget -= least
        size -= 1
        pivot, column, dropped = inverse[j, j], inverse[j].copy(), weights[j].copy()
        # The last point takes the place of the dropped one.
        kept[j], column[j] = kept[size], column[size]
        for c in range(classes):
            weights[j, c] = weights[size, c]
        for n in range(size + 1):
            inverse[j, n] = inverse[size, n]
        for n in range(size):
            inverse[n, j] = inverse[n, size]
        for n in range(size):
            share, row = column[n] / pivot, inverse[n]
            for c in range(classes):
                weights[n, c] -= share * dropped[c]
            for m in range(size):
                row[m] -= share * column[m]
    return int(size)
