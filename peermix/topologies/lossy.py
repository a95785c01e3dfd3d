"""A graph whose links fail at random, a round at a time."""

import math
from collections.abc import Hashable

import numpy as np
from pydantic import Field, field_validator

from peermix.arrays import Indices
from peermix.errors import InputError
from peermix.kinds import NonNegative
from peermix.randomness import generator
from peermix.topologies.base import Locate, Topology
from peermix.topologies.changing import SAMPLED_DRAWS, ChangingTopology, span_of
from peermix.topologies.graph import Graph, Wiring


class Lossy(ChangingTopology):
    """The links that hold keep their weights, and the weight of a cut one stays with its receiver."""

    kind: str = "lossy"
    graph: Topology
    drop: NonNegative = Field(lt=1)

    @field_validator("graph")
    @classmethod
    def _not_lossy_twice(cls, graph: Topology) -> Topology:
        if isinstance(graph, Lossy):
            raise ValueError("is `lossy` already; use one, with a higher `drop`")
        return graph

    def phase(self, round: int, agents: int) -> Hashable:
        return round if self.drop else self.graph.phase(round, agents)

    def graph_in(self, round: int, wiring: Wiring) -> Graph:
        intact = wiring.part(self.graph, round)
        senders, receivers = intact.senders, intact.receivers
        luck = generator(wiring.seed, "lossy", round=round).random(len(senders))
        if not self.one_way:
            # Edges are in order of receiver, so ordering them by sender finds each one's reverse.
            luck = np.where(senders < receivers, luck, luck[senders.argsort(kind="stable")])
        return intact.keeping(luck >= self.drop)

    def span(self, agents: int) -> int:
        period = span_of(self.graph, agents)
        return period * math.ceil(SAMPLED_DRAWS / period) if self.drop else period

    def check(self, wiring: Wiring) -> None:
        wiring.checked_part(self.graph, "graph")
        if self.drop and self.one_way and wiring.weighting == "metropolis":
            raise InputError(
                "once links of a directed graph are cut, Metropolis weights are not doubly stochastic, "
                "so they would not keep the mean; set `weights: uniform`"
            )

    def links(self, agents: int, rng: np.random.Generator) -> Indices:
        return self.graph.links(agents, rng)

    @property
    def one_way(self) -> bool:
        return self.graph.one_way

    @property
    def reads_files(self) -> bool:
        return self.graph.reads_files

    def without_files(self, locate: Locate, whole: bool = True) -> Topology:
        return self.replace(graph=self.graph.without_files(locate, whole))
