"""The batches that an agent shows its neighbours."""

import math
from dataclasses import dataclass
from typing import Annotated, Self

import numpy as np
import torch
from pydantic import Field, model_validator
from torch import Tensor

from peermix.kinds import Config, NonNegative
from peermix.letters import Batch
from peermix.randomness import generator
from peermix.tasks.holdings import Holdings


class Blur(Config):
    """Makes inputs harder to recognize. It gives no formal privacy."""

    mix: Annotated[NonNegative, Field(le=0.5)] = 0.0  # the share of another sample of the batch
    noise: NonNegative = 0.0  # a standard deviation, relative to the batch's

    @model_validator(mode="after")
    def _blurs(self) -> Self:
        if not self.mix and not self.noise:
            raise ValueError("give a `mix` or a `noise` above 0, or inputs would be sent as they are")
        return self

    def apply(self, inputs: Tensor, rng: np.random.Generator) -> Tensor:
        values = inputs.numpy().astype(np.float32)
        noise = rng.standard_normal(values.shape, dtype=np.float32) * np.float32(self.noise * values.std())
        blurred = torch.from_numpy((1 - self.mix) * values + self.mix * np.roll(values, 1, axis=0) + noise)
        return blurred if inputs.is_floating_point() else blurred.round_().clamp_(0, 255).to(inputs.dtype)


@dataclass(frozen=True)
class Fixed:
    inputs: Tensor
    labels: Tensor
    shown: Batch


class FixedBatches:
    """An agent's shard, cut into batches once, each with its augmentation and blur. Each pass takes a new order."""

    def __init__(self, holdings: Holdings, row: int, agent: int, blur: Blur | None) -> None:
        shard, self._seed, self._agent = holdings.shards[row], holdings.seed, agent
        count, size = math.ceil(len(shard) / shard.batch_size), shard.batch_size
        # The last batch is filled up from the first.
        order = np.resize(generator(self._seed, "fixed", agent).permutation(len(shard)), (count, size))
        self._batches, self._pass = list[Fixed](), -1
        for index, chosen in enumerate(torch.from_numpy(order)):
            inputs, labels = shard.select(chosen)
            inputs = holdings.augmented(inputs, row, index)
            shown = blur.apply(inputs, generator(self._seed, "blur", agent, index)) if blur else inputs
            self._batches.append(Fixed(inputs, labels, Batch(index, min(size, len(shard) - index * size), shown)))

    def __len__(self) -> int:
        return len(self._batches)

    def of_round(self, round: int) -> Fixed:
        number, position = divmod(round - 1, len(self))
        if number != self._pass:
            rng = generator(self._seed, "fixed order", self._agent, number)
            self._pass, self._order = number, rng.permutation(len(self))
        return self._batches[int(self._order[position])]
