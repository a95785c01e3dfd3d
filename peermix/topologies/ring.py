"""A cycle."""

import numpy as np

from peermix.arrays import Indices
from peermix.topologies.base import Topology
from peermix.topologies.size import refuse_too_many_edges


class Ring(Topology):
    kind: str = "ring"

    def links(self, agents: int, rng: np.random.Generator) -> Indices:
        refuse_too_many_edges(2 * agents)
        first = np.arange(agents if agents > 2 else agents - 1)
        return np.column_stack([first, (first + 1) % agents])
