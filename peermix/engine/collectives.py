"""Means over all agents, whatever the graph. The sums run in agent order."""

import torch
from torch import Tensor

from peermix.engine.links import Courier
from peermix.placement import Block, Placement
from peermix.primitives import add_in_order


def allreduce(vectors: Tensor, block: Block, courier: Courier) -> int:
    """Each agent sums one slice of all vectors (reduce-scatter), then hands it to all (all-gather).

    Returns the bytes that the block's agents would send in one trial, if each had its own worker.
    """
    placement, rows = block.placement, vectors.unflatten(0, (block.trials, -1))
    columns = [_columns(placement, rank, vectors.shape[1]) for rank in range(placement.workers)]
    others = [rank for rank in range(placement.workers) if rank != block.rank]
    own = rows[..., columns[block.rank]]
    for rank in others:
        courier.send([rank], "scatter", {"rows": rows[..., columns[rank]]})
    total = torch.zeros(block.trials, own.shape[2], dtype=torch.float64)
    for rank in range(placement.workers):
        add_in_order(total, own if rank == block.rank else courier.receive(rank, "scatter")["rows"])
    mean = total.div_(placement.agents).to(vectors.dtype)[:, None]
    courier.send(others, "gather", {"mean": mean})
    own.copy_(mean)
    for rank in others:
        rows[..., columns[rank]] = courier.receive(rank, "gather")["mean"]
    values: int = len(block.agents) * vectors.shape[1] + (placement.agents - 2) * own.shape[2]
    return values * vectors.element_size()


def honest_average(states: Tensor, block: Block, courier: Courier) -> Tensor:
    """Each trial's exact mean, for measurement. A running sum passes up the ranks, and the mean back down."""
    before, after = block.rank - 1, block.rank + 1
    total = torch.zeros(block.trials, states.shape[1], dtype=torch.float64)
    if before >= 0:
        total = courier.receive(before, "sum")["total"]
    add_in_order(total, honest_part(states, block))
    if block.is_last:
        mean = total.div_(int(block.placement.honest.sum()))
    else:
        courier.send([after], "sum", {"total": total})
        mean = courier.receive(after, "mean")["mean"]
    if before >= 0:
        courier.send([before], "mean", {"mean": mean})
    return mean


def wait_for_all(block: Block, courier: Courier) -> None:
    honest_average(torch.empty(len(block), 0), block, courier)


def honest_part(rows: Tensor, block: Block) -> Tensor:
    """From a row for each agent of the block to [trials, honest agents, ...]."""
    by_trial: Tensor = rows.unflatten(0, (block.trials, -1))
    return by_trial if block.honest.all() else by_trial[:, torch.from_numpy(block.honest)]


def _columns(placement: Placement, rank: int, width: int) -> slice:
    owners = placement.hosted_by(rank)
    return slice(owners.start * width // placement.agents, owners.stop * width // placement.agents)
