"""Finds out which workers can dial which, by having them try. What the coordinator can reach would not tell."""

import logging
import threading
import time
from collections.abc import Iterable, Sequence

from peermix_proto import peermix_pb2 as wire
lazy from peermix_coordinator.membership import Member

log = logging.getLogger(__name__)

ANSWER_SECONDS = 15
LONGEST_REASON = 200  # characters
ADVICE = "open that port, or correct its --advertise"


class Probes:
    """A worker has one probe out at a time, so that many who join at once do not flood it with orders."""

    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._wanted: dict[Member, set[Member]] = {}
        self._asked: dict[Member, tuple[set[Member], float]] = {}  # with the deadline
        self._warned: set[Member] = set()

    def between(self, some: Sequence[Member], others: Sequence[Member]) -> None:
        """In both directions."""
        with self._changed:
            for callers, hosts in ((some, others), (others, some)):
                for caller in callers:
                    self._ask(caller, (host for host in hosts if host.key != caller.key))

    @property
    def settled(self) -> bool:
        with self._changed:
            return not any(caller.alive and time.monotonic() < until for caller, (_, until) in self._asked.items())

    def wait(self) -> None:
        with self._changed:
            self._changed.wait_for(lambda: self.settled, ANSWER_SECONDS)

    def hear(self, caller: Member, probed: wire.Probed) -> None:
        with self._changed:
            hosts, _ = self._asked.pop(caller, (set(), 0))
            tried = {host.key for host in hosts}
            failures = {key: why[:LONGEST_REASON] for key, why in probed.failures.items() if key in tried}
            caller.cannot_dial = {key: why for key, why in caller.cannot_dial.items() if key not in tried} | failures
            for host in hosts - self._warned:
                if host.key in failures and host.alive:
                    self._warn(caller, host)
            self._ask(caller, ())
            self._changed.notify_all()

    def forget(self, member: Member) -> None:
        with self._changed:
            self._asked.pop(member, None)
            self._wanted.pop(member, None)
            self._warned.discard(member)
            self._changed.notify_all()

    def _ask(self, caller: Member, hosts: Iterable[Member]) -> None:
        wanted = {host for host in (*self._wanted.pop(caller, ()), *hosts) if host.alive and caller.alive}
        if caller in self._asked:
            self._wanted[caller] = wanted
        elif wanted:
            self._asked[caller] = wanted, time.monotonic() + ANSWER_SECONDS
            targets = [wire.Member(address=host.address, key=host.key) for host in wanted]
            caller.tell(wire.Order(probe=wire.Probe(targets=targets)))

    def _warn(self, caller: Member, host: Member) -> None:
        self._warned.add(host)
        warning = f"{failure(caller, host)}. It can take part by dialling out; to have it dialled, {ADVICE}"
        log.warning("%s", warning)
        host.tell(wire.Order(warning=warning))


def failure(caller: Member, host: Member) -> str:
    why = caller.cannot_dial.get(host.key, "no answer")
    return f"worker {caller.name} cannot reach worker {host.name} at {host.address} ({why})"
