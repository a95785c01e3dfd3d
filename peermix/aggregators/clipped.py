import numpy as np
from torch import Tensor

from peermix.aggregators.base import Aggregator
from peermix.arrays import Memory
from peermix.inbox import Inbox
from peermix.kinds import Positive


class Clipped(Aggregator):
    """Clipped gossip (He et al. 2022): x_i + Σ_j W_ij clip(x_j − x_i, radius), clipping the norm."""

    kind: str = "clipped"
    radius: Positive

    def pull(self, inbox: Inbox, memory: Memory) -> Tensor:
        shrink = self.radius / np.maximum(inbox.distances(inbox.own), self.radius)
        return inbox.weighted_pull(inbox.edges.weights * shrink)
