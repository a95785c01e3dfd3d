"""A job's links. Each time that the blocks regroup, they leave their links behind and make new ones."""

import threading
from collections.abc import Callable, Iterable
from functools import partial

from peermix_proto.channels import same_secret
from peermix_proto.peermix_pb2 import Assignment
from peermix_worker.peers import GrpcLinks


class Views:
    def __init__(self, assignment: Assignment, on_trouble: Callable[[int, int, str], None]) -> None:
        """`on_trouble` is told the view, the rank and the reason when a link goes down."""
        self._assignment, self._on_trouble = assignment, on_trouble
        self.queued = 2  # parcels, on each side of each link
        self._links: dict[int, GrpcLinks] = {}
        self._oldest, self._closed, self._changing = assignment.view, False, threading.Lock()

    def links(self, view: int) -> GrpcLinks:
        with self._changing:
            if view not in self._links:
                self._links[view] = GrpcLinks(self._assignment, view, self.queued, partial(self._on_trouble, view))
            if self._closed:
                self._links[view].finish()
            return self._links[view]

    def admit(self, key: str, view: int, sender: int, receiver: int) -> GrpcLinks | None:
        """Another block may reach a view before this one has heard of it."""
        own = self._assignment
        known = same_secret(key, own.key) and receiver == own.rank and 0 <= sender < own.blocks
        return self.links(view) if known and view >= self._oldest else None

    def all(self) -> dict[int, GrpcLinks]:
        with self._changing:
            return dict(self._links)

    def cut(self, ranks: Iterable[int]) -> None:
        for rank in ranks:
            for links in self.all().values():
                links.cut(rank)

    def tidy(self) -> None:
        """Keeps the newest of the views that are over, to which a block that lags may still send."""
        for view in sorted(view for view, links in self.all().items() if links.is_idle)[:-1]:
            with self._changing:
                links, self._oldest = self._links.pop(view), view + 1
            links.close()

    def close(self) -> None:
        self._closed = True
        for links in self.all().values():
            links.close()
