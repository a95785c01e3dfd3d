"""What an aggregator provides."""

from abc import abstractmethod
from typing import Any, ClassVar

import numpy as np
from torch import Tensor

from peermix.arrays import Indices
from peermix.inbox import Inbox
from peermix.kinds import Count, Kind

Memory = dict[str, Any]


class Aggregator(Kind):
    """Sees an agent's own vector and the finite ones that it heard, and never who is corrupt."""

    reads_steps: ClassVar[bool] = False

    @abstractmethod
    def pull(self, inbox: Inbox, memory: Memory) -> Tensor:
        """F(x_i, {x_j}) − x_i for each receiver: where the rule would move it.

        `memory` lasts from round to round. Rebind its entries and never change them in place: attackers rehearse on
        shallow copies.
        """

    def tolerates(self, degrees: Indices) -> Indices:
        """How many corrupt neighbours an agent with this many neighbours can withstand: by default, a minority."""
        return np.maximum(degrees - 1, 0) // 2


class Trimming(Aggregator):
    trim: Count = 1

    def tolerates(self, degrees: Indices) -> Indices:
        return np.where(degrees > 2 * self.trim, self.trim, 0)
