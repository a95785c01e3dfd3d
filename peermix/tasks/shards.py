"""An agent's own samples, and the order in which it visits them."""

import math

import numpy as np
import torch
from torch import Tensor

from peermix.randomness import generator

BATCHES_PER_SHUFFLE = 8  # at least: a tiny shard is shuffled several times in one draw


class Shard:
    """The batch of a gradient step depends on the seed, the agent and the step's number alone."""

    def __init__(self, inputs: Tensor, labels: Tensor, batch_size: int, seed: int, agent: int) -> None:
        self._inputs, self._labels, self.batch_size = inputs, labels, batch_size
        self._seed, self._agent = seed, agent
        self._passes = math.ceil(BATCHES_PER_SHUFFLE * batch_size / len(labels))
        self._shuffle = -1

    def __len__(self) -> int:
        return len(self._labels)

    def batch(self, tick: int) -> tuple[Tensor, Tensor]:
        shuffle, position = divmod(tick - 1, self._passes * len(self) // self.batch_size)
        if shuffle != self._shuffle:
            passes = np.tile(np.arange(len(self._labels)), (self._passes, 1))
            rng = generator(self._seed, "order", self._agent, shuffle)
            self._shuffle, self._order = shuffle, torch.from_numpy(rng.permuted(passes, axis=1).ravel())
        return self.select(self._order[position * self.batch_size : (position + 1) * self.batch_size])

    def select(self, chosen: Tensor) -> tuple[Tensor, Tensor]:
        return self._inputs.index_select(0, chosen), self._labels.index_select(0, chosen)
