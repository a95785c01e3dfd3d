"""Many agents' gradients in one pass, where a pass for each would be mostly overhead."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np
import torch
from torch import Tensor, nn

from peermix.arrays import Floats, Mask
from peermix.placement import Block
from peermix.tasks.holdings import Holdings
from peermix.tasks.models.linear import is_linear_model
from peermix.tasks.models.mlp import FlatSequential

if TYPE_CHECKING:
    from peermix.tasks.supervised import Supervised

LARGEST_ON_CPU = 2**19  # parameters times samples in a batch
CPU_TILE = 128  # agents


def stack_for(module: nn.Module, task: "Supervised", block: Block, holdings: Holdings) -> "Stack | None":
    """Depends on the spec alone, never on the block's size."""
    layers = list(module) if type(module) is FlatSequential else [module] if is_linear_model(module) else []
    if not layers or not all(isinstance(layer, nn.Linear | nn.ReLU) for layer in layers):
        return None
    if task.augment or not task.comparable or not all(each.requires_grad for each in module.parameters()):
        return None
    work = task.batch_size * sum(each.numel() for each in module.parameters())
    return None if block.device.type == "cpu" and work > LARGEST_ON_CPU else Stack(layers, task, block, holdings)


class Stack:
    """Linear layers and ReLUs, as batched products over a tile of agents.

    On a CPU, agent a always has slot a mod T of a tile of T, so its bits do not depend on who fills the others.
    """

    def __init__(self, layers: list[nn.Module], task: "Supervised", block: Block, holdings: Holdings) -> None:
        self._layers, self._task, self._holdings, self._device = layers, task, holdings, block.device
        on_cpu = block.device.type == "cpu"
        self._size = min(CPU_TILE, block.placement.agents) if on_cpu else len(block)
        self._first_slot = block.agents.start % self._size if on_cpu else 0
        self._inputs = torch.cat([shard.inputs for shard in holdings.shards]).to(block.device)
        self._labels = torch.cat([shard.labels for shard in holdings.shards]).to(block.device)
        self._shard_starts = np.cumsum([0, *map(len, holdings.shards[:-1])])[:, None]
        shapes = [parameter.shape for layer in layers for parameter in layer.parameters()]
        self._widths = [shape.numel() for shape in shapes]
        self._parameters = [torch.zeros(self._size, *shape, device=block.device).requires_grad_() for shape in shapes]

    def differentiate(self, x: Tensor, tick: int, flipped: Mask, out: Tensor) -> Floats:
        """Writes every agent's gradient to `out`, and returns their losses. The `flipped` ones reverse their labels."""
        samples = np.stack([shard.positions(tick) for shard in self._holdings.shards]) + self._shard_starts
        losses = []
        for rows, slots in self._tiles(len(x)):
            chosen = np.zeros((self._size, samples.shape[1]), dtype=np.int64)
            chosen[slots] = samples[rows]
            inputs, labels = self._batches(torch.from_numpy(chosen).to(self._device))
            for slot in np.flatnonzero(flipped[rows]) + slots.start:
                labels[slot] = self._holdings.outputs - 1 - labels[slot]
            for parameter, values in zip(self._parameters, x[rows].split(self._widths, 1), strict=True):
                parameter.detach().flatten(1)[slots] = values
            loss = self._task.loss(self._forward(inputs), labels, reduction="none").mean(1)
            parts = torch.autograd.grad(loss.sum(), self._parameters)
            torch.cat([part.flatten(1)[slots] for part in parts], 1, out=out[rows])
            losses.append(loss.detach()[slots])
        return torch.cat(losses).numpy(force=True).astype(np.float64)

    def _tiles(self, count: int) -> Iterator[tuple[slice, slice]]:
        """The block's rows in each tile, and their slots in it."""
        for origin in range(-self._first_slot, count, self._size):
            first, stop = max(origin, 0), min(origin + self._size, count)
            yield slice(first, stop), slice(first - origin, stop - origin)

    def _batches(self, chosen: Tensor) -> tuple[Tensor, Tensor]:
        inputs = self._holdings.scaled(self._inputs.index_select(0, chosen.flatten()))
        return inputs.view(*chosen.shape, -1), self._labels.take(chosen)

    def _forward(self, inputs: Tensor) -> Tensor:
        """Activations are [agents, features, samples], in which a softmax over few classes still vectorizes."""
        activations, parameters = inputs.mT, iter(self._parameters)
        for layer in self._layers:
            if isinstance(layer, nn.Linear):
                weight, bias = next(parameters), next(parameters)
                activations = torch.baddbmm(bias[:, :, None], weight, activations)
            else:
                activations = activations.relu_()
        return activations
