"""Everyone linked to everyone."""

import numpy as np

from peermix.arrays import Indices
from peermix.topologies.base import Topology
from peermix.topologies.size import refuse_too_many_edges


class Complete(Topology):
    kind: str = "complete"

    def links(self, agents: int, rng: np.random.Generator) -> Indices:
        refuse_too_many_edges(agents * (agents - 1))
        return np.column_stack(np.triu_indices(agents, k=1))
