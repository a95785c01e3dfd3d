"""How far an agent's outputs are from a neighbour's. Each is a mean over the batch, and 0 where they agree."""

from abc import abstractmethod
from typing import ClassVar

from torch import Tensor

from peermix.kinds import Kind, NonNegative


class Penalty(Kind):
    mutual: ClassVar[bool] = True  # it also moves the batch's owner, which therefore needs a reply

    weight: NonNegative

    @abstractmethod
    def between(self, own: Tensor, other: Tensor) -> Tensor:
        """Takes logits."""


class Logits(Penalty):
    kind: str = "logits"
    weight: NonNegative = 0.01

    def between(self, own: Tensor, other: Tensor) -> Tensor:
        return (own - other).square().sum() / (2 * len(own))


class Probabilities(Penalty):
    kind: str = "probabilities"
    weight: NonNegative = 1.0

    def between(self, own: Tensor, other: Tensor) -> Tensor:
        return (own.softmax(1) - other.softmax(1)).square().sum() / (2 * len(own))


class Distill(Penalty):
    """The cross-entropy to the other's soft labels, less their entropy."""

    mutual = False

    kind: str = "distill"
    weight: NonNegative = 0.5

    def between(self, own: Tensor, other: Tensor) -> Tensor:
        soft = other.log_softmax(1)
        return (soft.exp() * (soft - own.log_softmax(1))).sum() / len(own)
