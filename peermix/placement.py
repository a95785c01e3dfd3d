"""Which agents live where."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from peermix.arrays import Indices
from peermix.randomness import generator


@dataclass(frozen=True)
class Placement:
    """Agents dealt to workers in consecutive blocks, so that worker order is agent order."""

    agents: int
    workers: int = 1

    def hosted_by(self, rank: int) -> range:
        return range(self._first(rank), self._first(rank + 1))

    def ranks_of(self, agents: Indices) -> Indices:
        return agents * self.workers // self.agents

    def _first(self, rank: int) -> int:
        return -(-rank * self.agents // self.workers)


@dataclass(frozen=True)
class Block:
    """The agents that one engine hosts, a row each. With several seeds, it hosts them once for each trial."""

    seeds: tuple[int, ...]
    placement: Placement
    rank: int = 0

    @property
    def agents(self) -> range:
        return self.placement.hosted_by(self.rank)

    @property
    def trials(self) -> int:
        return len(self.seeds)

    @property
    def is_last(self) -> bool:
        return self.rank == self.placement.workers - 1

    def __len__(self) -> int:
        return self.trials * len(self.agents)

    def generators(self, purpose: str, round: int) -> Iterator[np.random.Generator]:
        return (generator(seed, purpose, agent, round) for seed in self.seeds for agent in self.agents)
