"""A ring with chords: agent i is linked to i ± each offset."""

import numpy as np
from pydantic import Field

from peermix.arrays import Indices
from peermix.errors import InputError
from peermix.kinds import Count
from peermix.topologies.base import Topology
from peermix.topologies.size import refuse_too_many_edges


class Circulant(Topology):
    kind: str = "circulant"
    offsets: tuple[Count, ...] = Field(min_length=1)

    def links(self, agents: int, rng: np.random.Generator) -> Indices:
        if max(self.offsets) >= agents:
            raise InputError(f"`offsets` must be less than the number of agents, {agents}, not {max(self.offsets)}")
        refuse_too_many_edges(agents * len({*self.offsets, *(agents - offset for offset in self.offsets)}))
        offsets = np.unique(self.offsets)
        first = np.tile(np.arange(agents), len(offsets))
        return np.column_stack([first, (first + np.repeat(offsets, agents)) % agents])
