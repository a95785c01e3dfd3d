"""Rules that sort each coordinate and average its middle. They take no notice of the weights."""

from torch import Tensor

from peermix.aggregators.base import Aggregator, Trimming
from peermix.aggregators.middle import AS_MANY_AS_POSSIBLE, pull_to_middle
from peermix.arrays import Memory
from peermix.inbox import Inbox


class Median(Aggregator):
    """Each coordinate's median, one's own value included; the mean of the middle two for an even count."""

    kind: str = "median"

    def pull(self, inbox: Inbox, memory: Memory) -> Tensor:
        return pull_to_middle(inbox, AS_MANY_AS_POSSIBLE, spare_own=False)


class TrimmedMean(Trimming):
    """Drops the `trim` lowest and highest of all values, one's own included. If none would be left, keeps one's own."""

    kind: str = "trimmed-mean"

    def pull(self, inbox: Inbox, memory: Memory) -> Tensor:
        return pull_to_middle(inbox, self.trim, spare_own=False)


class Bridge(Trimming):
    """Drops the `trim` lowest and highest of the neighbours' values, then takes the mean of the rest and one's own."""

    kind: str = "bridge"

    def pull(self, inbox: Inbox, memory: Memory) -> Tensor:
        return pull_to_middle(inbox, self.trim, spare_own=True)
