"""How far an agent's outputs are from a neighbour's. Each is a mean over the batch, and 0 where they agree."""

from abc import abstractmethod
from collections.abc import Sequence
from typing import ClassVar

import torch
from torch import Tensor
from torch.nn import functional

from peermix.kinds import Kind, NonNegative


class Penalty(Kind):
    mutual: ClassVar[bool] = True  # it also moves the batch's owner, which therefore needs a reply
    takes_softmax: ClassVar[bool] = False  # so it needs classes

    weight: NonNegative

    @abstractmethod
    def between(self, own: Tensor, other: Tensor) -> Tensor:
        """Takes logits."""

    def weighted_sum(self, pairs: Sequence[tuple[Tensor, Tensor]]) -> Tensor:
        """c Σ P(own, other) over batches of one size. Taken as one batch, since small operations are costly."""
        own, other = map(torch.cat, zip(*pairs, strict=True))
        return self.weight * len(pairs) * self.between(own, other)


class Logits(Penalty):
    """Half the squared distance between the logits."""

    kind: str = "logits"
    weight: NonNegative = 0.01

    def between(self, own: Tensor, other: Tensor) -> Tensor:
        return functional.mse_loss(own, other, reduction="sum") / (2 * len(own))


class Probabilities(Penalty):
    """Half the squared distance between the class probabilities."""

    takes_softmax = True

    kind: str = "probabilities"
    weight: NonNegative = 1.0

    def between(self, own: Tensor, other: Tensor) -> Tensor:
        return functional.mse_loss(own.softmax(1), other.softmax(1), reduction="sum") / (2 * len(own))


class Distill(Penalty):
    """The cross-entropy to the other's soft labels, less their entropy."""

    mutual, takes_softmax = False, True

    kind: str = "distill"
    weight: NonNegative = 0.5

    def between(self, own: Tensor, other: Tensor) -> Tensor:
        return functional.kl_div(own.log_softmax(1), other.log_softmax(1), reduction="batchmean", log_target=True)
