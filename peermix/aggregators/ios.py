from torch import Tensor

from peermix.aggregators.base import Trimming
from peermix.arrays import Memory
from peermix.inbox import Inbox


class Ios(Trimming):
    """The iterative outlier scissor (Wu et al. 2023).

    `trim` times, it drops the neighbour farthest from the weighted mean of those left, oneself included.
    """

    kind: str = "ios"

    def pull(self, inbox: Inbox, memory: Memory) -> Tensor:
        edges = inbox.edges
        weights, own_weight = edges.weights, 1 - edges.total(edges.weights)
        to_mean = inbox.weighted_pull(weights)
        for _ in range(min(self.trim, int(edges.degrees.max()))):
            weights = edges.without_largest(weights, inbox.distances(to_mean.add_(inbox.own)))
            to_mean = inbox.weighted_pull(weights / (own_weight + edges.total(weights))[edges.receivers])
        return to_mean
