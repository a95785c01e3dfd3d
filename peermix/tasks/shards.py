"""An agent's own samples, and the order in which it visits them."""

import math

import numpy as np
import torch
from torch import Tensor

from peermix.arrays import Indices
from peermix.randomness import generator

BATCHES_PER_SHUFFLE = 8  # at least: a tiny shard is shuffled several times in one draw


class Shard:
    """The batch of a gradient step depends on the seed, the agent and the step's number alone."""

    def __init__(self, inputs: Tensor, labels: Tensor, batch_size: int, seed: int, agent: int) -> None:
        self.inputs, self.labels, self.batch_size = inputs, labels, batch_size
        self._seed, self._agent, self._size = seed, agent, len(labels)
        self._passes = math.ceil(BATCHES_PER_SHUFFLE * batch_size / len(labels))
        self._shuffle = -1

    def __len__(self) -> int:
        return self._size

    def batch(self, tick: int) -> tuple[Tensor, Tensor]:
        return self.select(torch.from_numpy(self.positions(tick)))

    def positions(self, tick: int) -> Indices:
        shuffle, position = divmod(tick - 1, self._passes * self._size // self.batch_size)
        if shuffle != self._shuffle:
            passes = np.arange(self._size)[None].repeat(self._passes, 0)
            rng = generator(self._seed, "order", self._agent, shuffle)
            self._shuffle, self._order = shuffle, rng.permuted(passes, axis=1, out=passes).ravel()
        return self._order[position * self.batch_size : (position + 1) * self.batch_size]

    def select(self, chosen: Tensor) -> tuple[Tensor, Tensor]:
        return self.inputs.index_select(0, chosen), self.labels.index_select(0, chosen)
