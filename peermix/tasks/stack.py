"""Many agents' gradients in one pass, where a pass for each would be mostly overhead."""

import math
from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor

from peermix.arrays import Floats, Mask
from peermix.placement import Block
from peermix.tasks.dense import Dense, plain_product
from peermix.tasks.holdings import Holdings
lazy from peermix.tasks.supervised import Supervised

# Work is parameters times samples in a batch.
LARGEST_ON_CPU = 2**19  # an agent's work
WORTH_A_TILE = 2**20  # the work that takes as long as a tile's overhead
LARGEST_TILE, FEWEST_TILES = 128, 8


def stack_for(dense: Dense, task: Supervised, block: Block, holdings: Holdings) -> Stack | None:
    """On a CPU it depends on the spec alone. A block pays for the slots that it leaves empty, so tiles are small."""
    work, agents, on_cpu = task.batch_size * sum(dense.widths), block.placement.agents, block.device.type == "cpu"
    if task.augment or (on_cpu and work > LARGEST_ON_CPU):
        return None
    wanted = 2 ** math.ceil(math.log2(max(WORTH_A_TILE / work, agents / FEWEST_TILES)))
    return Stack(dense, block, holdings, size=min(wanted, agents, LARGEST_TILE) if on_cpu else len(block))


class Stack:
    """A dense model's passes, as batched products over a tile of agents.

    On a CPU, agent a always has slot a mod T of a tile of T, so its bits do not depend on who fills the others.
    """

    def __init__(self, dense: Dense, block: Block, holdings: Holdings, size: int) -> None:
        self._dense, self._holdings, self._device = dense, holdings, block.device
        self._size, self._first_slot = size, block.agents.start % size if block.device.type == "cpu" else 0
        self._inputs = torch.cat([shard.inputs for shard in holdings.shards]).to(block.device)
        self._labels = torch.cat([shard.labels for shard in holdings.shards]).to(block.device)
        self._shard_starts = np.cumsum([0, *map(len, holdings.shards[:-1])])[:, None]
        self._parameters = [torch.zeros(self._size, *shape, device=block.device) for shape in dense.shapes]

    def differentiate(self, x: Tensor, tick: int, flipped: Mask, out: Tensor) -> Floats:
        """Writes every agent's gradient to `out`, and returns their losses. The `flipped` ones reverse their labels."""
        samples = np.stack([shard.positions(tick) for shard in self._holdings.shards]) + self._shard_starts
        losses = []
        for rows, slots in self._tiles(len(x)):
            chosen = np.zeros((self._size, samples.shape[1]), dtype=np.int64)
            chosen[slots] = samples[rows]
            inputs, labels = self._batches(torch.from_numpy(chosen).to(self._device))
            for slot in np.flatnonzero(flipped[rows]) + slots.start:
                labels[slot] = self._holdings.flipped(labels[slot])
            for parameter, values in zip(self._parameters, x[rows].split(self._dense.widths, 1), strict=True):
                parameter.flatten(1)[slots] = values
            loss, parts = self._dense.backpropagate(self._parameters, inputs, labels, plain_product)
            torch.cat([part.flatten(1)[slots] for part in parts], 1, out=out[rows])
            losses.append(loss[slots])
        return torch.cat(losses).numpy(force=True).astype(np.float64)

    def _tiles(self, count: int) -> Iterator[tuple[slice, slice]]:
        """The block's rows in each tile, and their slots in it."""
        for origin in range(-self._first_slot, count, self._size):
            first, stop = max(origin, 0), min(origin + self._size, count)
            yield slice(first, stop), slice(first - origin, stop - origin)

    def _batches(self, chosen: Tensor) -> tuple[Tensor, Tensor]:
        inputs = self._holdings.scaled(self._inputs.index_select(0, chosen.flatten()))
        return inputs.view(*chosen.shape, -1), self._labels.take(chosen)
