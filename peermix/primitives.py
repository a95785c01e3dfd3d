"""Row-wise arithmetic whose bits do not depend on how many rows share a block.

PyTorch promises no such thing for reductions or fused multiply-adds, which it splits by the size of the whole tensor.
Its plain `+ - * /` are correctly rounded, and safe to use anywhere. On a GPU no bits are promised, and each
primitive is a torch expression. A number for each row always comes back on the CPU.
"""

from collections.abc import Callable
from typing import Any, cast

import numba
import numpy as np
import torch
from torch import Tensor

from peermix.arrays import Mask


def compiled[Function: Callable[..., Any]](function: Function) -> Function:
    return cast(Function, numba.njit(cache=True, nogil=True, error_model="numpy")(function))


def compiled_sum[Function: Callable[..., Any]](function: Function) -> Function:
    """Like `compiled`, but free to vectorize a sum. The order then depends on the row's length alone."""
    return cast(Function, numba.njit(cache=True, nogil=True, error_model="numpy", fastmath={"reassoc"})(function))


def add_scaled(target: Tensor, source: Tensor, factor: float) -> None:
    """target += factor · source, in one pass."""
    if target.is_cpu:
        flat = target.view(-1).numpy()
        _add_scaled(flat, source.reshape(-1).numpy(), flat.dtype.type(factor))
    else:
        target.add_(source, alpha=factor)


def square_norms(rows: Tensor) -> Tensor:
    """‖row‖² of each row, in float64."""
    if rows.is_cpu:
        return torch.from_numpy(_square_norms(rows.contiguous().numpy()))
    return rows.to(torch.float64, copy=True).square_().sum(1).cpu()


def row_sums(rows: Tensor) -> Tensor:
    """The sum of each row, in float64."""
    if rows.is_cpu:
        return torch.from_numpy(_row_sums(rows.contiguous().numpy()))
    return rows.sum(1, dtype=torch.float64).cpu()


def all_finite(rows: Tensor) -> bool:
    compiles = rows.is_cpu and rows.itemsize > 2  # numba has no half precision
    return bool(_all_finite(rows.numpy().reshape(-1)) if compiles else rows.isfinite().all())


def finite_rows(rows: Tensor) -> Mask:
    finite: Mask = _finite_rows(rows.numpy()) if rows.is_cpu else rows.isfinite().all(1).numpy(force=True)
    return finite


def add_in_order(totals: Tensor, rows: Tensor) -> None:
    """Add [trials, agents, d] to the float64 [trials, d], one agent after another."""
    if rows.is_cpu:
        _add_in_order(totals.numpy(), rows.contiguous().numpy())
    else:
        totals += rows.sum(1, dtype=torch.float64)


@compiled
def _all_finite(values: Any) -> bool:
    finite = True
    for i in range(len(values)):
        finite &= abs(values[i]) < values.dtype.type(np.inf)
    return finite


@compiled
def _finite_rows(rows: Any) -> Any:
    return np.array([_all_finite(rows[i]) for i in range(len(rows))])


@compiled
def _add_in_order(totals: Any, rows: Any) -> None:
    for trial in range(len(rows)):
        for agent in range(rows.shape[1]):
            for c in range(rows.shape[2]):
                totals[trial, c] += rows[trial, agent, c]


@compiled
def _add_scaled(target: Any, source: Any, factor: Any) -> None:
    for i in range(len(target)):
        target[i] += factor * source[i]


@compiled_sum
def _square_norms(rows: Any) -> Any:
    norms = np.empty(len(rows))
    for i in range(len(rows)):
        total = 0.0
        for c in range(rows.shape[1]):
            total += np.float64(rows[i, c]) * np.float64(rows[i, c])
        norms[i] = total
    return norms


@compiled_sum
def _row_sums(rows: Any) -> Any:
    sums = np.empty(len(rows))
    for i in range(len(rows)):
        total = 0.0
        for c in range(rows.shape[1]):
            total += rows[i, c]
        sums[i] = total
    return sums
