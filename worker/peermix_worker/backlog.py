"""What a job has to tell the coordinator, kept until it is on record, so that an outage loses nothing."""

import math
import threading
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass

from peermix.engine.links import Parcel
from peermix.errors import PeermixError
from peermix_proto.mailbox import Closed, Mailbox
from peermix_proto.parcels import to_chunks
from peermix_proto.peermix_pb2 import Report

MOST_BYTES = 256 * 2**20  # of readings; past this, training waits for the coordinator
OVERHEAD_BYTES = 500  # for each
PATIENCE_SECONDS = 24 * 3600


@dataclass(frozen=True)
class Item:
    round: float  # it is of no more use once later rounds are recorded
    content: list[bytes] | Parcel | Report  # a final state is cut into chunks only as it is sent

    @property
    def size(self) -> int:
        return OVERHEAD_BYTES + (sum(map(len, self.content)) if isinstance(self.content, list) else 0)

    def reports(self) -> Iterator[Report]:
        if isinstance(self.content, Report):
            return iter([self.content])
        chunks = self.content if isinstance(self.content, list) else to_chunks(self.content)
        return (Report(chunk=chunk) for chunk in chunks)


class Backlog:
    def __init__(self, job: str) -> None:
        self._job, self._changed = job, threading.Condition()
        self._sent, self._unsent, self._bytes = deque[Item](), deque[Item](), 0
        self._reports: Mailbox[Report] | None = None
        self._closed = False

    def add_reading(self, parcel: Parcel) -> None:
        with self._changed:
            if not self._changed.wait_for(lambda: self._bytes < MOST_BYTES or self._closed, PATIENCE_SECONDS):
                raise PeermixError(f"the coordinator took no metrics for {PATIENCE_SECONDS // 3600} hours")
        self.add(list(to_chunks(parcel)), parcel.round)

    def add(self, content: list[bytes] | Parcel | Report, round: float = math.inf) -> None:
        with self._changed:
            self._unsent.append(item := Item(round, content))
            self._bytes += item.size
            self._changed.notify_all()

    def forget_before(self, round: int) -> None:
        with self._changed:
            while self._sent and self._sent[0].round < round:
                self._bytes -= self._sent.popleft().size
            self._changed.notify_all()

    def attach(self, reports: Mailbox[Report]) -> None:
        """Send everything that is kept, and all that follows, on this stream."""
        with self._changed:
            self._reports, self._sent, self._unsent = reports, deque(), self._sent + self._unsent
            self._changed.notify_all()
        threading.Thread(target=self._send, args=(reports,), name="backlog", daemon=True).start()

    def close(self) -> None:
        with self._changed:
            self._closed, self._reports = True, None
            self._changed.notify_all()

    def _send(self, reports: Mailbox[Report]) -> None:
        with suppress(Closed, TimeoutError):
            while item := self._next(reports):
                for report in item.reports():
                    report.job = self._job
                    reports.put(report, PATIENCE_SECONDS)

    def _next(self, reports: Mailbox[Report]) -> Item | None:
        with self._changed:
            while self._reports is reports and not self._unsent:
                self._changed.wait(PATIENCE_SECONDS)
            if self._reports is not reports:
                return None
            self._sent.append(item := self._unsent.popleft())
            return item
