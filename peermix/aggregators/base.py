"""What an aggregator provides."""

from abc import abstractmethod

from torch import Tensor

from peermix.inbox import Inbox
from peermix.kinds import Kind


class Aggregator(Kind):
    @abstractmethod
    def pull(self, inbox: Inbox) -> Tensor:
        """F(x_i, {x_j}) − x_i for each receiver: where the rule would move it."""
