"""The Watts–Strogatz graph: a ring lattice with some links moved to random agents."""

import numpy as np
from pydantic import Field
lazy import networkx as nx

from peermix.arrays import Indices
from peermix.errors import InputError
from peermix.kinds import Count, NonNegative
from peermix.topologies.base import Topology
from peermix.topologies.connectivity import redraw_until_connected
from peermix.topologies.size import refuse_too_many_edges

DRAWS = 200


class SmallWorld(Topology):
    """Each agent starts with its `degree` nearest neighbours, and each link is moved with probability `p`."""

    kind: str = "small-world"
    degree: Count = Field(default=4, multiple_of=2)
    p: NonNegative = Field(default=0.1, le=1)

    def links(self, agents: int, rng: np.random.Generator) -> Indices:
        if self.degree >= agents:
            raise InputError(f"`degree` must be less than the number of agents, {agents}, not {self.degree}")
        refuse_too_many_edges(agents * self.degree)

        def draw() -> Indices:
            graph = nx.watts_strogatz_graph(agents, self.degree, self.p, seed=int(rng.integers(2**63)))
            return np.array(list(graph.edges), dtype=np.int64)

        return redraw_until_connected(agents, draw, DRAWS, "raise `degree` or lower `p`")
