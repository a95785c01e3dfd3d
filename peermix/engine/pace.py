"""Simulated slow agents, for algorithms that keep their rounds in step."""

import time
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from statistics import median_low

import numpy as np

from peermix.engine.agents import BlockAgents
from peermix.engine.courier import Courier


class Pace:
    """A slow agent's round takes `slowness` times as long as its block's work, and the block waits for it.

    With a deadline the block waits no longer than that. The agent then rests for the rounds that its step still needs.
    """

    def __init__(self, agents: BlockAgents, courier: Courier, deadline: float | None) -> None:
        self._agents, self._courier, self._deadline = agents, courier, deadline
        self._owed = np.zeros(len(agents.slowness))  # seconds until each one's step is done
        self._works = deque([0.0], maxlen=5)  # their median leaves out what happens only once, such as compiling

    @contextmanager
    def round(self) -> Iterator[None]:
        began, waited = time.perf_counter(), self._courier.waited
        yield
        self._works.append(time.perf_counter() - began - (self._courier.waited - waited))
        work = median_low(self._works)
        self._owed = np.where(self._owed > 0, self._owed - work, (self._agents.slowness - 1) * work)
        if self._deadline is None:
            time.sleep(pause := float(self._owed.max()))
        else:
            self._courier.idle(pause := float(self._owed.max().clip(0, self._deadline)))
        self._owed -= pause
        self._agents.resting = np.flatnonzero(self._owed > 0).tolist()
