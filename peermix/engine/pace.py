"""Simulated slow agents, for algorithms that keep their rounds in step."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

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

    @contextmanager
    def round(self) -> Iterator[None]:
        began, waited = time.perf_counter(), self._courier.waited
        yield
        work = time.perf_counter() - began - (self._courier.waited - waited)
        self._owed = np.where(self._owed > 0, self._owed - work, (self._agents.slowness - 1) * work)
        if self._deadline is None:
            time.sleep(pause := float(self._owed.max()))
        else:
            self._courier.idle(pause := float(self._owed.max().clip(0, self._deadline)))
        self._owed -= pause
        self._agents.resting = np.flatnonzero(self._owed > 0).tolist()
