"""A random connected graph in which all agents have the same number of neighbours."""

import numpy as np
lazy import networkx as nx

from peermix.arrays import Indices
from peermix.errors import InputError
from peermix.kinds import Count
from peermix.topologies.base import Topology
from peermix.topologies.connectivity import redraw_until_connected
from peermix.topologies.ring import Ring
from peermix.topologies.size import refuse_too_many_edges

DRAWS = 100


class Regular(Topology):
    kind: str = "regular"
    degree: Count

    def links(self, agents: int, rng: np.random.Generator) -> Indices:
        if self.degree >= agents:
            raise InputError(f"`degree` must be less than the number of agents, {agents}, not {self.degree}")
        if agents * self.degree % 2:
            raise InputError(f"no graph gives {agents} agents a `degree` of {self.degree}; one of the two must be even")
        if self.degree == 1 and agents > 2:
            raise InputError(f"a `degree` of 1 cannot connect {agents} agents")
        refuse_too_many_edges(agents * self.degree)
        if self.degree == 2:  # only a single cycle is connected, and redrawing seldom finds one
            return rng.permutation(agents)[Ring().links(agents, rng)]
        return redraw_until_connected(agents, lambda: _draw(agents, self.degree, rng), DRAWS, "raise `degree`")


def _draw(agents: int, degree: int, rng: np.random.Generator) -> Indices:
    if 2 * degree >= agents:  # random pairing stalls on dense graphs, so draw the missing links instead
        linked = ~np.tri(agents, dtype=bool)
        missing = _draw(agents, agents - 1 - degree, rng)
        linked[missing.min(axis=1), missing.max(axis=1)] = False
        return np.argwhere(linked)
    graph = nx.random_regular_graph(degree, agents, seed=int(rng.integers(2**63)))
    return np.array(list(graph.edges), dtype=np.int64).reshape(-1, 2)
