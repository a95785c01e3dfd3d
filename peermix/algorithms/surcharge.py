"""How an algorithm tells `peermix check` of bytes that a few trial rounds would not show."""

import math
from abc import ABC, abstractmethod

from peermix.arrays import Indices


class Surcharge(ABC):
    """Bytes beyond those that an edge carries in every round, worked out without training."""

    name: str

    @abstractmethod
    def of_round(self, round: int, senders: Indices, receivers: Indices) -> int:
        """Rounds come in ascending order, each with the ends of its edges."""

    @property
    def outstanding(self) -> float:
        """The most that the edges seen so far can still add, however long the run."""
        return math.inf

    @property
    def kept(self) -> int:
        """How many of the bytes so far their receivers still hold."""
        return 0
