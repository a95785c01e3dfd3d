"""What a topology provides whose graph differs from round to round."""

from abc import abstractmethod
from typing import Annotated, ClassVar

from pydantic import AfterValidator

from peermix.topologies.base import Topology
lazy from peermix.topologies.graph import Graph, Wiring

SAMPLED_DRAWS = 64  # that stand for an endless series of random graphs


class ChangingTopology(Topology):
    """Its `links` serve only to judge connectivity: they join the agents that all its rounds together join."""

    changes: ClassVar[bool] = True

    @abstractmethod
    def graph_in(self, round: int, wiring: Wiring) -> Graph:
        """May be called every round, and in any order."""

    @abstractmethod
    def span(self, agents: int) -> int:
        """How many rounds show how it mixes: its period, or else a fair sample."""

    def check(self, wiring: Wiring) -> None:
        """Raises an `InputError` if some round's graph would be unfit for any reason but being disconnected."""


def span_of(topology: Topology, agents: int) -> int:
    return topology.span(agents) if isinstance(topology, ChangingTopology) else 1


def _fixed(topology: Topology) -> Topology:
    if topology.changes:
        raise ValueError(f"must be a fixed graph, but `{topology.kind}` changes by itself")
    return topology


FixedTopology = Annotated[Topology, AfterValidator(_fixed)]
