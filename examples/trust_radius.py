from torch import Tensor

from peermix.plugin import Aggregator, Inbox, Memory, Positive


class TrustRadius(Aggregator):
    """Ignores the neighbours that are farther away than `radius`."""

    kind: str = "trust-radius"
    radius: Positive

    def pull(self, inbox: Inbox, memory: Memory) -> Tensor:
        is_near = inbox.distances(inbox.own) <= self.radius
        return inbox.weighted_pull(inbox.edges.weights * is_near)
