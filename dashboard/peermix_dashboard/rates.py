"""How many requests each caller may make."""

import math
import time
from collections import Counter
from collections.abc import Callable, Hashable

WINDOW_SECONDS = 10
MOST_SIGNED_IN, MOST_ANONYMOUS = 5000, 200  # requests in a window


class Rates:
    """Forgets every caller when a window ends, so that no number of them takes much memory."""

    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self._clock, self._ends, self._counts = clock, -math.inf, Counter[Hashable]()

    def count(self, caller: Hashable) -> int:
        """Its requests in this window, with this one."""
        if self._clock() >= self._ends:
            self._ends, self._counts = self._clock() + WINDOW_SECONDS, Counter()
        self._counts[caller] += 1
        return self._counts[caller]

    @property
    def seconds_left(self) -> int:
        return max(1, math.ceil(self._ends - self._clock()))
