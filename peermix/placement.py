"""Which agents live where."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch

from peermix.arrays import Indices, Mask
from peermix.randomness import generator

CPU = torch.device("cpu")


@dataclass(frozen=True)
class Placement:
    """Agents dealt to workers in consecutive blocks, so that worker order is agent order.

    Corrupt agents that are numbered past the last one are added ones, and are dealt out in turn.
    """

    agents: int
    workers: int = 1
    corrupt: tuple[int, ...] = ()

    def hosted_by(self, rank: int) -> range:
        return range(self._first(rank), self._first(rank + 1))

    def added_to(self, rank: int) -> list[int]:
        return [agent for agent in self.corrupt if agent >= self.agents][rank :: self.workers]

    def rank_of(self, agent: int) -> int:
        return agent * self.workers // self.agents

    def ranks_of(self, agents: Indices) -> Indices:
        dealt = (agents - self.agents) % self.workers
        return np.where(agents < self.agents, agents * self.workers // self.agents, dealt)

    @cached_property
    def attackers_ranks(self) -> list[int]:
        return sorted(set(self.ranks_of(np.array(self.corrupt, dtype=np.int64)).tolist()))

    @cached_property
    def honest(self) -> Mask:
        """The agents that metrics cover: those that are never corrupt."""
        return ~np.isin(np.arange(self.agents), self.corrupt)

    def honest_on(self, ranks: Iterable[int]) -> int:
        """How many honest agents these workers host."""
        return sum(int(self.honest[self.hosted_by(rank)].sum()) for rank in ranks)

    def _first(self, rank: int) -> int:
        return -(-rank * self.agents // self.workers)


@dataclass(frozen=True)
class Block:
    """The agents that one engine hosts, a row each. With several seeds, it hosts them once for each trial."""

    seeds: tuple[int, ...]
    placement: Placement
    rank: int = 0
    device: torch.device = CPU

    @cached_property
    def agents(self) -> range:
        return self.placement.hosted_by(self.rank)

    @cached_property
    def honest(self) -> Mask:
        return self.placement.honest[self.agents.start : self.agents.stop]

    @property
    def trials(self) -> int:
        return len(self.seeds)

    def __len__(self) -> int:
        return self.trials * len(self.agents)

    def hosts(self, agents: Indices) -> Mask:
        return np.equal(self.placement.ranks_of(agents), self.rank)

    def generators(self, purpose: str, round: int) -> Iterator[np.random.Generator]:
        return (generator(seed, purpose, agent, round) for seed in self.seeds for agent in self.agents)
