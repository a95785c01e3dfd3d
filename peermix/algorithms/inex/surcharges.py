"""What `inex` sends over some edges in some rounds only."""

import math
from collections import defaultdict

import numpy as np

from peermix.algorithms.inex.batches import FixedBatches
from peermix.algorithms.inex.showing import Shown
from peermix.algorithms.surcharge import Surcharge
from peermix.arrays import Indices
from peermix.letters import BatchIndex, bytes_of


class Fetches(Surcharge):
    """Plays the caches of `send: index` through, to count the batches that miss them."""

    name = "batches"

    def __init__(self, fixed: list[FixedBatches], capacity: int) -> None:
        self._fixed, self._capacity, self._shown = fixed, capacity, Shown(range(len(fixed)), capacity)
        self._cost = bytes_of(BatchIndex(0)) + bytes_of(fixed[0].of_round(1).shown)
        self._heard = defaultdict[int, set[int]](set)
        self._fetched = 0

    def of_round(self, round: int, senders: Indices, receivers: Indices) -> int:
        batches, misses = [each.of_round(round).shown for each in self._fixed], []
        for i, j in zip(senders.tolist(), receivers.tolist(), strict=True):
            if self._shown.find(j, i, batches[i].index) is None:
                misses.append((i, j))
        for i, j in misses:
            self._shown.keep(j, i, batches[i])
            self._heard[j].add(i)
        self._fetched += len(misses)
        return self._cost * len(misses)

    @property
    def outstanding(self) -> float:
        needs = [sum(len(self._fixed[i]) for i in senders) for senders in self._heard.values()]
        return self._cost * (sum(needs) - self._fetched) if max(needs, default=0) <= self._capacity else math.inf

    @property
    def kept(self) -> int:
        return self._cost * self._shown.batches_kept


class OneWayReplies(Surcharge):
    """Under `send: probe`, a mutual penalty needs a reply only where no edge leads back."""

    name = "replies"

    def __init__(self, agents: int, size: int) -> None:
        self._agents, self._size = agents, size

    def of_round(self, round: int, senders: Indices, receivers: Indices) -> int:
        there, back = senders * self._agents + receivers, receivers * self._agents + senders
        return self._size * len(np.setdiff1d(there, back, assume_unique=True))
