"""Agent 0 linked to each of the others."""

import numpy as np

from peermix.arrays import Indices
from peermix.topologies.base import Topology
from peermix.topologies.size import refuse_too_many_edges


class Star(Topology):
    kind: str = "star"

    def links(self, agents: int, rng: np.random.Generator) -> Indices:
        refuse_too_many_edges(2 * (agents - 1))
        leaves = np.arange(1, agents)
        return np.column_stack([np.zeros_like(leaves), leaves])
