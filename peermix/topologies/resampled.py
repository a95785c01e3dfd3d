"""A graph that is drawn afresh every few rounds."""

import numpy as np

from peermix.arrays import Indices
from peermix.kinds import Count
from peermix.randomness import generator
from peermix.topologies.base import Locate, Topology
from peermix.topologies.changing import SAMPLED_DRAWS, ChangingTopology, FixedTopology
from peermix.topologies.graph import Graph, Wiring
from peermix.topologies.star import Star


class Resampled(ChangingTopology):
    """Each draw also deals the agents to the graph's places at random, so that even a ring changes."""

    kind: str = "resampled"
    graph: FixedTopology
    every: Count = 1

    def phase(self, round: int, agents: int) -> int:
        return (round - 1) // self.every

    def graph_in(self, round: int, wiring: Wiring) -> Graph:
        rng = generator(wiring.seed, "resampled", round=self.phase(round, wiring.agents))
        links = self.graph.links(wiring.agents, rng)
        return wiring.weigh(rng.permutation(wiring.agents)[links], self.one_way)

    def span(self, agents: int) -> int:
        return SAMPLED_DRAWS * self.every

    def check(self, wiring: Wiring) -> None:
        wiring.checked_part(self.graph, "graph")

    def links(self, agents: int, rng: np.random.Generator) -> Indices:
        drawn, spokes = self.graph.links(agents, rng), Star().links(agents, rng)
        return np.concatenate([spokes, spokes[:, ::-1]]) if len(drawn) else drawn  # in time, one edge visits every pair

    @property
    def one_way(self) -> bool:
        return self.graph.one_way

    @property
    def reads_files(self) -> bool:
        return self.graph.reads_files

    def without_files(self, locate: Locate, whole: bool = True) -> Topology:
        return self.replace(graph=self.graph.without_files(locate, whole=False))
