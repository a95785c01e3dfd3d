"""A path from the first agent to the last."""

import numpy as np

from peermix.arrays import Indices
from peermix.topologies.base import Topology
from peermix.topologies.size import refuse_too_many_edges


class Line(Topology):
    kind: str = "line"

    def links(self, agents: int, rng: np.random.Generator) -> Indices:
        refuse_too_many_edges(2 * (agents - 1))
        return np.column_stack([np.arange(agents - 1), np.arange(1, agents)])
