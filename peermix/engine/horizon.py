"""How a run is ended early from another thread, at the same round on every worker."""

import threading

from peermix.errors import PeermixError

HOLD_SECONDS = 120


class Aborted(Exception):
    """The run was called off, for a reason that someone else reports."""


class Horizon:
    """Stopping takes two steps. Each worker promises not to pass its round; then all are told a later, last round."""

    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._held = self._aborted = False
        self._last: int | None = None
        self.round = 0

    def promise(self) -> int:
        with self._changed:
            self._held = self._last is None
            return self.round

    def end_at(self, round: int) -> None:
        with self._changed:
            self._last, self._held = round, False
            self._changed.notify_all()

    def abort(self) -> None:
        with self._changed:
            self._aborted, self._held = True, False
            self._changed.notify_all()

    def enter(self, round: int) -> bool:
        """Called by the engine before each round. Returns whether it has been made the last."""
        with self._changed:
            if self._held and not self._changed.wait_for(lambda: not self._held, HOLD_SECONDS):
                raise PeermixError(f"the coordinator held round {round} for more than {HOLD_SECONDS} s")
            if self._aborted:
                raise Aborted
            self.round = round
            return self._last is not None and round >= self._last
