"""An inbox's arithmetic as torch expressions, for a GPU. Each step visits one neighbour of every receiver."""

from collections.abc import Callable, Iterator

import numpy as np
import torch
from torch import Tensor

from peermix.arrays import Floats, Indices
from peermix.edges import Edges

MOST_SORTED_AT_ONCE = 2**26  # values


def weighted_pull(table: Tensor, edges: Edges, weights: Floats) -> Tensor:
    places, rows = _by_place(edges, weights, table.device)
    factors = torch.from_numpy(np.where(places >= 0, weights[places], 0)).to(table)
    own = table[: len(edges.degrees)]
    pull = torch.zeros_like(own)
    for heard, factor in zip(rows, factors, strict=True):
        pull.addcmul_(table.index_select(0, heard).sub_(own), factor[:, None])
    return pull


def along_edges(table: Tensor, edges: Edges, measure: Callable[[Tensor], Tensor]) -> Floats:
    """A number for each edge, from a vector for each receiver in float64; 0 where nothing was heard."""
    found = np.zeros(len(edges.rows))
    for place, heard in zip(*_by_place(edges, edges.weights, table.device), strict=True):
        found[place[place >= 0]] = measure(table.index_select(0, heard).double()).numpy(force=True)[place >= 0]
    return found


def pull_to_middle(table: Tensor, edges: Edges, trim: int | None, spare_own: bool) -> Tensor:
    """Without a `trim`, as many values as possible are dropped."""
    places, rows = _by_place(edges, edges.weights, table.device)
    counts = (places >= 0).sum(0) + (not spare_own)
    drops = np.maximum(counts - 1, 0) // 2 if trim is None else np.full_like(counts, trim)
    ranks = np.arange(len(rows) + (not spare_own))[:, None]
    middle, sizes = (drops <= ranks) & (ranks < counts - drops), np.maximum(counts - 2 * drops + spare_own, 1)
    missing, kept, shares = (torch.from_numpy(each[..., None]).to(table.device) for each in (places < 0, middle, sizes))

    def pulls() -> Iterator[Tensor]:
        for columns in table.split(max(1, MOST_SORTED_AT_ONCE // max(1, kept.numel())), 1):
            own, heard = columns[: len(counts)], columns[rows].masked_fill_(missing, torch.inf)
            ordered = (heard if spare_own else torch.cat([heard, own[None]])).sort(0).values
            yield ordered.sub_(own).masked_fill_(~kept, 0).sum(0) / shares

    return torch.cat(list(pulls()), 1)


def _by_place(edges: Edges, weights: Floats, device: torch.device) -> tuple[Indices, Tensor]:
    """As [neighbours, receivers]: each edge's number and row. One that is not heard has −1, and the receiver's row."""
    places = np.full((np.diff(edges.starts).max(initial=0), len(edges.degrees)), -1)
    heard = np.flatnonzero(weights > 0)
    places[heard - edges.starts[edges.receivers[heard]], edges.receivers[heard]] = heard
    rows = np.where(places >= 0, edges.rows[places], np.arange(len(edges.degrees)))
    return places, torch.from_numpy(rows).to(device)
