"""Each agent sends to a single other, at a distance that doubles from round to round."""

import numpy as np

from peermix.arrays import Indices
from peermix.topologies.changing import ChangingTopology
from peermix.topologies.graph import Graph, Wiring


class OnePeerExponential(ChangingTopology):
    """In round r, agent i sends to i + 2^((r − 1) mod ⌈log₂N⌉). Either weighting gives ½."""

    kind: str = "one-peer-exponential"

    def phase(self, round: int, agents: int) -> int:
        return (round - 1) % self.span(agents)

    def graph_in(self, round: int, wiring: Wiring) -> Graph:
        return wiring.weigh(_shifted(wiring.agents, 2 ** self.phase(round, wiring.agents)), one_way=True)

    def span(self, agents: int) -> int:
        return max(1, (agents - 1).bit_length())

    def links(self, agents: int, rng: np.random.Generator) -> Indices:
        return _shifted(agents, 1)

    @property
    def one_way(self) -> bool:
        return True


def _shifted(agents: int, offset: int) -> Indices:
    senders = np.arange(agents if agents > 1 else 0)
    return np.column_stack([senders, (senders + offset) % agents])
