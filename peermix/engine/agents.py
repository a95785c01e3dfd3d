"""A block of agents, as an algorithm sees them."""

import numpy as np
from torch import Tensor

from peermix.aggregators.mean import Mean
from peermix.arrays import Memory, Tensors
from peermix.compressors.base import Generators
from peermix.inbox import Inbox
from peermix.placement import Block
from peermix.primitives import add_scaled, square_norms
from peermix.spec import ResolvedSpec
from peermix.state import Stateful
from peermix.tasks.base import Learner

LARGE_MODEL = 2**19  # bytes


class BlockAgents(Stateful):
    """Implements `peermix.algorithms.base.Agents`."""

    saved = ("x", "round", "tick", "learner", "steps", "_optimizer_state", "_rule_memory")

    def __init__(self, spec: ResolvedSpec, block: Block, learner: Learner) -> None:
        self._spec, self.block, self.learner = spec, block, learner
        self.x = learner.initial()
        self.round = self.tick = 0
        self.start_alike = learner.start_alike
        self.slowness = np.array([spec.slow.get(agent, 1.0) for agent in block.agents])
        self.resting: list[int] = []
        self.steps = np.zeros(len(block))  # each one's last step, as the length of the pull that would undo it
        self._optimizer_state = spec.optimizer.start(self.x)
        self._rule_memory: Memory = {}

    def follow(self, spec: ResolvedSpec, block: Block) -> None:
        """Take up a spec's adversary and aggregator."""
        if spec.aggregator != self._spec.aggregator:
            self._rule_memory = {}
        if block.placement.corrupt != self.block.placement.corrupt:
            self.learner.cover(block)
        self._spec, self.block, adversary = spec, block, spec.adversary
        flipped = adversary.corrupt(spec.agents) if adversary and adversary.attack.flips_labels else ()
        self.learner.flip_labels(
            flipped, from_tick=((adversary.from_round if adversary else 1) - 1) * spec.local_steps + 1
        )

    @property
    def step_size(self) -> float:
        return self._spec.optimizer.step_size(self.round, self._spec.rounds)

    @property
    def weight_decay(self) -> float:
        return self._spec.optimizer.weight_decay

    def gradient(self) -> Tensor:
        return self.learner.gradient(self.x, self.tick)

    def descend(self, gradient: Tensor) -> None:
        if self.resting:
            for row in set(range(len(self.x))).difference(self.resting):
                self.descend_one(row, gradient[row : row + 1], self.tick)
        else:
            self._descend(self.x, gradient, self._optimizer_state, self.tick, slice(None))

    def learn(self) -> None:
        if self.x[0].nbytes < LARGE_MODEL or not self.x.is_cpu:
            self.descend(self.gradient())
            return
        for row in range(len(self.x)):  # an agent at a time, while its gradient is still in the cache
            gradient = self.learner.gradient(self.x, self.tick, slice(row, row + 1))
            if row not in self.resting:
                self.descend_one(row, gradient, self.tick)

    def descend_one(self, row: int, gradient: Tensor, tick: int) -> None:
        rows = slice(row, row + 1)
        state = {name: part[rows] for name, part in self._optimizer_state.items()}
        self._descend(self.x[rows], gradient, state, tick, rows)

    def pull(self, inbox: Inbox) -> Tensor:
        return self._spec.aggregator.pull(inbox, self._rule_memory)

    def mix(self, inbox: Inbox, gain: float) -> None:
        if isinstance(self._spec.aggregator, Mean) and inbox.table.data_ptr() != self.x.data_ptr():
            inbox.add_weighted_pull(self.x, gain)
        else:
            add_scaled(self.x, self.pull(inbox), gain)

    def generators(self, purpose: str) -> Generators:
        return self.block.generators(purpose, self.round)

    def _descend(self, x: Tensor, gradient: Tensor, state: Tensors, tick: int, rows: slice) -> None:
        optimizer, step_size = self._spec.optimizer, self.step_size
        if optimizer.weight_decay:
            add_scaled(gradient, x, optimizer.weight_decay)
        direction = optimizer.direction(gradient, state, tick)
        add_scaled(x, direction, -step_size)
        if self._spec.aggregator.reads_steps:
            self.steps[rows] = np.sqrt(square_norms(direction).numpy()) * (step_size / self._spec.algorithm.gain)
