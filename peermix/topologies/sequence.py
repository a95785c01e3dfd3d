"""Several graphs that take turns."""

import math
from collections.abc import Hashable
from dataclasses import replace
from functools import lru_cache

import numpy as np
from pydantic import Field

from peermix.arrays import Indices
from peermix.kinds import Count
from peermix.randomness import derived_seed
from peermix.topologies.base import Locate, Topology
from peermix.topologies.changing import ChangingTopology, span_of
from peermix.topologies.graph import Graph, Wiring
from peermix.topologies.size import refuse_too_many_edges


class GraphSequence(ChangingTopology):
    """Each graph holds for `every` rounds. One that changes by itself counts only the rounds of its own turns."""

    kind: str = "sequence"
    graphs: tuple[Topology, ...] = Field(min_length=1)
    every: Count = 1

    def phase(self, round: int, agents: int) -> Hashable:
        position, own_round = self._turn(round)
        return position, self.graphs[position].phase(own_round, agents)

    def graph_in(self, round: int, wiring: Wiring) -> Graph:
        position, own_round = self._turn(round)
        return _wiring_at(position, wiring).part(self.graphs[position], own_round)

    def span(self, agents: int) -> int:
        turns = math.ceil(max(span_of(graph, agents) for graph in self.graphs) / self.every)
        return turns * self.every * len(self.graphs)

    def check(self, wiring: Wiring) -> None:
        edges = 0
        for position, graph in enumerate(self.graphs):
            edges += len(_wiring_at(position, wiring).checked_part(graph, f"graphs.{position}").senders)
            refuse_too_many_edges(edges)  # all of them are kept

    def links(self, agents: int, rng: np.random.Generator) -> Indices:
        parts = [(graph.links(agents, rng), graph.one_way) for graph in self.graphs]
        returns = [links[:, ::-1] for links, one_way in parts if not one_way] if self.one_way else []
        return np.concatenate([links for links, _ in parts] + returns)

    @property
    def one_way(self) -> bool:
        return any(graph.one_way for graph in self.graphs)

    @property
    def reads_files(self) -> bool:
        return any(graph.reads_files for graph in self.graphs)

    def without_files(self, locate: Locate, whole: bool = True) -> Topology:
        return self.replace(graphs=tuple(graph.without_files(locate, whole=False) for graph in self.graphs))

    def _turn(self, round: int) -> tuple[int, int]:
        """Whose turn it is, and how many rounds that graph has had with this one."""
        turns, within = divmod(round - 1, self.every)
        cycles, position = divmod(turns, len(self.graphs))
        return position, cycles * self.every + within + 1


@lru_cache(maxsize=4096)
def _wiring_at(position: int, wiring: Wiring) -> Wiring:
    """A seed for each position, so that two random graphs with the same keys differ."""
    return replace(wiring, seed=derived_seed(wiring.seed, "sequence", round=position))
