from torch import Tensor

from peermix.aggregators.base import Trimming
from peermix.arrays import Memory
from peermix.inbox import Inbox


class Nearest(Trimming):
    """Drops the `trim` neighbours farthest from oneself, and keeps their weight."""

    kind: str = "nearest"

    def pull(self, inbox: Inbox, memory: Memory) -> Tensor:
        weights, distances = inbox.edges.weights, inbox.distances(inbox.own)
        for _ in range(min(self.trim, int(inbox.edges.degrees.max()))):
            weights = inbox.edges.without_largest(weights, distances)
        return inbox.weighted_pull(weights)
