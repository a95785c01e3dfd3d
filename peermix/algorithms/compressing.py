"""What the algorithms that send compressed vectors have in common."""

from itertools import islice
from typing import Self

from peermix.algorithms.base import Agents, Algorithm, Exchange
from peermix.arrays import Memory
from peermix.compressors.base import Compressor
from peermix.compressors.top_k import TopK
from peermix.kinds import Positive
from peermix.tasks.base import Facts


class Compressing(Algorithm):
    takes_local_steps = True

    compressor: Compressor = TopK(fraction=0.01)
    gamma: Positive | None = None

    @property
    def gain(self) -> float:
        assert self.gamma is not None, "the spec is not resolved"
        return self.gamma

    def resolve(self, facts: Facts, rounds: int) -> Self:
        compressor = self.compressor.resolve(facts)
        return self.replace(compressor=compressor, gamma=self.gamma or self.stable_gamma(facts.parameters))

    def start(self, agents: Agents, exchange: Exchange) -> Memory:
        message = self.compressor.encode(agents.x[:1], islice(agents.generators("compress"), 1))
        self.compressor.add_decoded(agents.x[:1].clone(), message)  # compiles both, off the clock
        return {}

    def stable_gamma(self, dimension: int) -> float:
        return self.compressor.stable_gamma(dimension)
