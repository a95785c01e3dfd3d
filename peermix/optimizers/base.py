"""What an optimizer provides. Its state never leaves its agent."""

from abc import abstractmethod

from torch import Tensor

from peermix.arrays import Tensors
from peermix.kinds import Kind, Natural, NonNegative
from peermix.optimizers.schedules import Constant, Schedule


class Optimizer(Kind):
    lr: NonNegative
    weight_decay: NonNegative = 0.0
    warmup: Natural = 0
    schedule: Schedule = Constant()

    def step_size(self, round: int, rounds: int) -> float:
        warmth = min(1.0, round / self.warmup) if self.warmup else 1.0
        return self.lr * warmth * self.schedule.scale(round, rounds)

    @abstractmethod
    def start(self, x: Tensor) -> Tensors:
        """The state of a block of agents before their first step."""

    @abstractmethod
    def direction(self, gradient: Tensor, state: Tensors, round: int) -> Tensor:
        """What the step size multiplies. Updates `state`, and may overwrite `gradient`."""
