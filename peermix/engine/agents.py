"""A block of agents, as an algorithm sees them."""

import numpy as np
from torch import Tensor

from peermix.arrays import Memory
from peermix.compressors.base import Generators
from peermix.inbox import Inbox
from peermix.placement import Block
from peermix.primitives import add_scaled, square_norms
from peermix.spec import ResolvedSpec
from peermix.tasks.base import Learner


class BlockAgents:
    """Implements `peermix.algorithms.base.Agents`."""

    def __init__(self, spec: ResolvedSpec, block: Block, learner: Learner) -> None:
        self._spec, self._block, self._learner = spec, block, learner
        self.x = learner.initial()
        self.round = 0
        self.start_alike = learner.start_alike
        self.optimizer_state = spec.optimizer.start(self.x)
        self.steps = np.zeros(len(block))  # each one's last step, as the length of the pull that would undo it
        self._rule_memory: Memory = {}

    def gradient(self) -> Tensor:
        return self._learner.gradient(self.x, self.round)

    def descend(self, gradient: Tensor) -> None:
        optimizer = self._spec.optimizer
        if optimizer.weight_decay:
            add_scaled(gradient, self.x, optimizer.weight_decay)
        direction = optimizer.direction(gradient, self.optimizer_state, self.round)
        step_size = optimizer.step_size(self.round, self._spec.rounds)
        add_scaled(self.x, direction, -step_size)
        if self._spec.aggregator.reads_steps:
            self.steps[:] = np.sqrt(square_norms(direction).numpy()) * (step_size / self._spec.algorithm.gain)

    def pull(self, inbox: Inbox) -> Tensor:
        return self._spec.aggregator.pull(inbox, self._rule_memory)

    def generators(self, purpose: str) -> Generators:
        return self._block.generators(purpose, self.round)
