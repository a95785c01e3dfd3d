"""Agents in random pairs."""

import numpy as np

from peermix.arrays import Indices
from peermix.errors import InputError
from peermix.kinds import Count
from peermix.randomness import generator
from peermix.topologies.base import Locate, Topology
from peermix.topologies.changing import SAMPLED_DRAWS, ChangingTopology, FixedTopology
from peermix.topologies.graph import Graph, Wiring
from peermix.topologies.ring import Ring


class Matchings(ChangingTopology):
    """With a `graph`, only its neighbours pair up, and no two neighbours are both left out."""

    kind: str = "matchings"
    graph: FixedTopology | None = None
    every: Count = 1

    def phase(self, round: int, agents: int) -> int:
        return (round - 1) // self.every

    def graph_in(self, round: int, wiring: Wiring) -> Graph:
        rng = generator(wiring.seed, "matchings", round=self.phase(round, wiring.agents))
        if self.graph is None:
            pairs = rng.permutation(wiring.agents)[wiring.agents % 2 :].reshape(-1, 2)
        else:
            pairs = _greedy_matching(wiring.part(self.graph), rng)
        return wiring.weigh(pairs, one_way=False)

    def span(self, agents: int) -> int:
        return SAMPLED_DRAWS * self.every

    def check(self, wiring: Wiring) -> None:
        if self.graph is not None:
            if self.graph.one_way:
                raise InputError("graph: must be undirected, since the two agents of a pair send to each other")
            wiring.checked_part(self.graph, "graph")

    def links(self, agents: int, rng: np.random.Generator) -> Indices:
        return (self.graph or Ring()).links(agents, rng)

    @property
    def reads_files(self) -> bool:
        return self.graph is not None and self.graph.reads_files

    def without_files(self, locate: Locate, whole: bool = True) -> Topology:
        return self if self.graph is None else self.replace(graph=self.graph.without_files(locate, whole))


def _greedy_matching(graph: Graph, rng: np.random.Generator) -> Indices:
    """Goes through the links in a random order, and takes each whose ends are both still free."""
    links = np.column_stack([graph.senders, graph.receivers])
    links = links[links[:, 0] < links[:, 1]]
    links = links[rng.permutation(len(links))]
    pairs, free = [links[:0]], np.ones(graph.agents, dtype=np.bool_)
    while len(links):
        # A link that comes first at both its ends is sure to be taken, so all such are taken at once.
        order = np.arange(len(links))
        first = np.full(graph.agents, len(links))
        np.minimum.at(first, links.ravel(), order.repeat(2))
        pairs.append(links[(first[links] == order[:, None]).all(axis=1)])
        free[pairs[-1]] = False
        links = links[free[links].all(axis=1)]
    return np.concatenate(pairs)
