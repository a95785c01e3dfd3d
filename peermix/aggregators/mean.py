from torch import Tensor

from peermix.aggregators.base import Aggregator
from peermix.inbox import Inbox


class Mean(Aggregator):
    kind: str = "mean"

    def pull(self, inbox: Inbox) -> Tensor:
        return inbox.weighted_pull(inbox.weights)
