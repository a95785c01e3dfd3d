"""How the step size changes over a run."""

import math
from abc import abstractmethod
from typing import Self

from pydantic import model_validator

from peermix.kinds import Count, Kind, NonNegative, Positive
from peermix.tasks.base import Facts


class Schedule(Kind):
    @abstractmethod
    def scale(self, round: int, rounds: int) -> float:
        """The share of the full step size that `round` takes, counting from 1, in a run of `rounds`."""

    def resolve(self, facts: Facts) -> Self:
        return self


class Constant(Schedule):
    """The full step size throughout."""

    kind: str = "constant"

    def scale(self, round: int, rounds: int) -> float:
        return 1.0


class Steps(Schedule):
    """Multiplies the step size by `factor` from each of the listed rounds on, or after each of the listed epochs."""

    kind: str = "steps"
    rounds: list[Count] | None = None
    epochs: list[Positive] | None = None
    factor: NonNegative = 0.1

    @model_validator(mode="after")
    def _one_clock(self) -> Self:
        if (self.rounds is None) == (self.epochs is None):
            raise ValueError("give either `rounds` or `epochs`")
        return self

    def resolve(self, facts: Facts) -> Self:
        if self.epochs is None:
            return self
        return self.replace(epochs=None, rounds=[facts.rounds_in(epochs) + 1 for epochs in self.epochs])

    def scale(self, round: int, rounds: int) -> float:
        return math.prod(self.factor for milestone in self.rounds or () if round >= milestone)


class Cosine(Schedule):
    """Half a cosine wave, from the full step size down to the share `floor`."""

    kind: str = "cosine"
    floor: NonNegative = 0.0

    def scale(self, round: int, rounds: int) -> float:
        return self.floor + (1 - self.floor) * (1 + math.cos(math.pi * (round - 1) / rounds)) / 2


class Inverse(Schedule):
    """1/t, where t is 1 in the first round and grows by 1 every `timescale` rounds."""

    kind: str = "inverse"
    timescale: Positive = 1.0

    def scale(self, round: int, rounds: int) -> float:
        return 1 / (1 + (round - 1) / self.timescale)


class InverseSqrt(Inverse):
    """1/√t, with t as in `inverse`."""

    kind: str = "inverse-sqrt"

    def scale(self, round: int, rounds: int) -> float:
        return math.sqrt(super().scale(round, rounds))
