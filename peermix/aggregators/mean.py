from torch import Tensor

from peermix.aggregators.base import Aggregator
from peermix.arrays import Memory
from peermix.inbox import Inbox


class Mean(Aggregator):
    """The weighted mean, Σ_j W_ij x_j, which resists no liar."""

    kind: str = "mean"

    def pull(self, inbox: Inbox, memory: Memory) -> Tensor:
        return inbox.weighted_pull(inbox.edges.weights)
