"""A graph written out in the spec."""

from typing import Annotated

import numpy as np
from pydantic import Field

from peermix.arrays import Indices
from peermix.kinds import Natural
from peermix.topologies.base import Topology

AGENT_LIMIT = 2**31
Agent = Annotated[Natural, Field(lt=AGENT_LIMIT)]


class ListedEdges(Topology):
    kind: str = "edges"
    edges: tuple[tuple[Agent, Agent], ...]
    directed: bool = False

    def links(self, agents: int, rng: np.random.Generator) -> Indices:
        return np.array(self.edges, dtype=np.int64).reshape(-1, 2)

    @property
    def one_way(self) -> bool:
        return self.directed
