"""How a run is changed from another thread, from the same round on every worker."""

import threading
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from peermix.engine.links import Links
from peermix.errors import PeermixError
from peermix.spec import Spec

HOLD_SECONDS = 900


class Aborted(Exception):
    """The run was called off, for a reason that someone else reports."""


@dataclass(frozen=True)
class Regrouping:
    """Who takes part from now on, over fresh links."""

    links: Links
    present: Sequence[int]
    restarted: Sequence[int] = ()
    public_keys: Mapping[int, bytes] | None = None  # of all agents, for the audit


@dataclass(frozen=True)
class Change:
    last: bool = False
    spec: Spec | None = None  # with more amendments
    regrouping: Regrouping | None = None


class Horizon:
    """A change takes two steps. Each worker promises not to pass its round; then all are told a later one."""

    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._held = self._aborted = self._given_up = False
        self._changes: dict[int, Change] = {}
        self.round = 0

    def promise(self) -> int:
        with self._changed:
            self._held = True
            return max([self.round, *self._changes])

    def commit(self, round: int, change: Change) -> None:
        with self._changed:
            self._changes[round] = change
            self.release()

    def release(self, give_up: bool = False) -> None:
        """Let go of the promise. With `give_up`, nobody who is missing will come back."""
        with self._changed:
            self._held, self._given_up = False, self._given_up or give_up
            self._changed.notify_all()

    def abort(self) -> None:
        with self._changed:
            self._aborted = True
            self._changed.notify_all()

    def enter(self, round: int, wait_for_change: bool = False) -> Change | None:
        """Called by the engine before each round."""

        def may_go_on() -> bool:
            waiting = wait_for_change and round not in self._changes and not self._given_up
            return self._aborted or not ((self._held and round not in self._changes) or waiting)

        with self._changed:
            if not self._changed.wait_for(may_go_on, HOLD_SECONDS) and self._held:
                raise PeermixError(f"the coordinator held round {round} for more than {HOLD_SECONDS} s")
            if self._aborted:
                raise Aborted
            self.round = round
            return self._changes.pop(round, None)
