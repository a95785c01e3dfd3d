"""The queue between a stream's thread and the thread that does the work."""

import threading
from collections import deque
from collections.abc import Iterator


class Closed(Exception):
    """Carries the reason that a mailbox was closed for."""


class Mailbox[Item]:
    """A bounded queue whose waits are bounded too, and end at once when it is closed.

    What was put before closing can still be taken.
    """

    def __init__(self, capacity: int) -> None:
        self._capacity, self._items = capacity, deque[Item]()
        self._changed = threading.Condition()
        self._reason: str | None = None

    def put(self, item: Item, timeout: float) -> None:
        with self._changed:
            if not self._changed.wait_for(lambda: len(self._items) < self._capacity or self.closed, timeout):
                raise TimeoutError
            if self.closed:
                raise Closed(self._reason)
            self._items.append(item)
            self._changed.notify_all()

    def take(self, timeout: float) -> Item:
        with self._changed:
            if not self._changed.wait_for(lambda: self._items or self.closed, timeout):
                raise TimeoutError
            if not self._items:
                raise Closed(self._reason)
            self._changed.notify_all()
            return self._items.popleft()

    def close(self, reason: str = "closed") -> None:
        with self._changed:
            self._reason = self._reason or reason
            self._changed.notify_all()

    @property
    def closed(self) -> bool:
        return self._reason is not None

    def __iter__(self) -> Iterator[Item]:
        """Everything until it is closed, to feed a stream. The stream's end must close it."""
        while True:
            try:
                yield self.take(timeout=3600)
            except TimeoutError:
                continue
            except Closed:
                return
