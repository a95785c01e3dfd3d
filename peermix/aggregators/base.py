"""What an aggregator provides."""

from abc import abstractmethod
from typing import ClassVar

from torch import Tensor

from peermix.arrays import Mask, Memory
from peermix.inbox import Inbox
from peermix.kinds import Count, Kind
from peermix.topologies.graph import Graph


class Aggregator(Kind):
    """Sees an agent's own vector and the finite ones that it heard, and never who is corrupt."""

    reads_steps: ClassVar[bool] = False

    @abstractmethod
    def pull(self, inbox: Inbox, memory: Memory) -> Tensor:
        """F(x_i, {x_j}) − x_i for each receiver: where the rule would move it.

        `memory` lasts from round to round. Rebind its entries and never change them in place: attackers rehearse on
        shallow copies.
        """

    def withstands(self, graph: Graph, lying: Mask) -> Mask:
        """Which agents have the links to resist, if these edges lie. By default, those with an honest majority."""
        return graph.degrees > 2 * graph.total(lying)


class Trimming(Aggregator):
    trim: Count = 1

    def withstands(self, graph: Graph, lying: Mask) -> Mask:
        return (graph.degrees > 2 * self.trim) & (graph.total(lying) <= self.trim)
