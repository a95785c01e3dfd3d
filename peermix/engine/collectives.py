"""Means over all agents, whatever the graph. The sums run in agent order."""

import torch
from torch import Tensor

from peermix.arrays import Tensors
from peermix.engine.courier import Courier
from peermix.placement import Block, Placement
from peermix.primitives import add_in_order


def allreduce(vectors: Tensor, block: Block, courier: Courier) -> int:
    """Each agent sums one slice of all vectors (reduce-scatter), then hands it to all (all-gather).

    The slices of a worker that cannot be heard stay as they are.
    Returns the bytes that the block's agents would send in one trial, if each had its own worker.
    """
    placement, rows = block.placement, vectors.unflatten(0, (block.trials, -1))
    scatter, gather = courier.phase("scatter"), courier.phase("gather")
    columns = [_columns(placement, rank, vectors.shape[1]) for rank in range(placement.workers)]
    own = rows[..., columns[block.rank]]
    for rank in courier.others:
        scatter.send([rank], {"rows": rows[..., columns[rank]]})
    total, count = own.new_zeros(block.trials, own.shape[2], dtype=torch.float64), 0
    for rank in courier.present:
        like = {"rows": own[:, :1].expand(-1, len(placement.hosted_by(rank)), -1)}
        if (part := own if rank == block.rank else scatter.tensors_from(rank, like).get("rows")) is not None:
            add_in_order(total, part)
            count += part.shape[1]
    mean = total.div_(count).to(vectors.dtype)[:, None]
    gather.send(courier.others, {"mean": mean})
    own.copy_(mean)
    for rank in courier.others:
        if heard := gather.tensors_from(rank, {"mean": rows[:, :1, columns[rank]]}):
            rows[..., columns[rank]] = heard["mean"]
    values: int = len(block.agents) * vectors.shape[1] + (placement.agents - 2) * own.shape[2]
    return values * vectors.element_size()


def honest_average(states: Tensor, block: Block, courier: Courier, dtype: torch.dtype = torch.float64) -> Tensor | None:
    """Each trial's exact mean over the workers that are present, for measurement. `None` if one is not heard.

    A running sum passes up the ranks, and the mean back down, rounded to `dtype`.
    """
    up, down, place = courier.phase("sum"), courier.phase("mean"), courier.present.index(block.rank)
    before, after = courier.present[:place][-1:], courier.present[place + 1 :][:1]
    zeros = torch.zeros((), dtype=torch.float64, device=block.device).expand(block.trials, states.shape[1])
    if running := up.tensors_from(before[0], {"total": zeros}) if before else {"total": zeros.clone()}:
        add_in_order(running["total"], honest_part(states, block).to(block.device))
    up.send(after, running)
    result: Tensors = {}
    if after:
        del running  # for a large model, the largest tensor of all
        result = down.tensors_from(after[0], {"mean": zeros.new_zeros((), dtype=dtype).expand_as(zeros)})
    elif running:
        honest = block.placement.honest_on(courier.present)
        result = {"mean": running.pop("total").div_(honest).to(dtype)}
    down.send(before, result)
    return result["mean"].to(states.device) if result else None


def wait_for_all(block: Block, courier: Courier) -> None:
    honest_average(torch.empty(len(block), 0), block, courier)


def honest_mean(rows: Tensor, block: Block) -> Tensor:
    """Each trial's mean, in a block that hosts every agent."""
    total = rows.new_zeros(block.trials, rows.shape[1], dtype=torch.float64)
    add_in_order(total, honest_part(rows, block))
    return total.div_(int(block.honest.sum())).to(rows.dtype)


def honest_part(rows: Tensor, block: Block) -> Tensor:
    """From a row for each agent of the block to [trials, honest agents, ...]."""
    by_trial: Tensor = rows.unflatten(0, (block.trials, -1))
    return by_trial if block.honest.all() else by_trial[:, torch.from_numpy(block.honest)]


def _columns(placement: Placement, rank: int, width: int) -> slice:
    owners = placement.hosted_by(rank)
    return slice(owners.start * width // placement.agents, owners.stop * width // placement.agents)
