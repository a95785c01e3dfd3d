"""A job's links. Each time that the blocks regroup, they leave their links behind and make new ones."""

import json
import threading
from collections.abc import Callable, Iterable, Sequence
from functools import partial

from peermix.placement import Placement
from peermix_proto.channels import same_secret
from peermix_proto.peermix_pb2 import Assignment, Member
from peermix_worker.doorway import Doorway
from peermix_worker.peers import GrpcLinks
from peermix_worker.streams import Route, Seating

NEWS_SECONDS = 120  # for the commit that another block has had already


class Views:
    def __init__(self, assignment: Assignment, on_trouble: Callable[[int, int, str], None]) -> None:
        """`on_trouble` is told the view, the rank and the reason when a link goes down."""
        self._assignment, self._on_trouble = assignment, on_trouble
        self._placement = Placement(json.loads(assignment.spec)["agents"], assignment.blocks)
        self.queued = 2  # parcels, on each side of each link
        self._links: dict[int, GrpcLinks] = {}
        self._newest, self._closed, self._changed = assignment.view - 1, False, threading.Condition()

    def introduce(self, view: int, members: Sequence[Member], doorway: Doorway) -> None:
        """A coordinator that comes back may repeat itself."""
        with self._changed:
            if view > self._newest:
                on_trouble = partial(self._on_trouble, view)
                links = GrpcLinks(self._assignment, self._placement, view, self.queued, on_trouble)
                if self._closed:
                    links.finish()
                links.introduce(members, doorway)
                self._links, self._newest = self._links | {view: links}, view
                self._changed.notify_all()

    def links(self, view: int) -> GrpcLinks:
        return self._links[view]

    def seating(self, route: Route) -> Seating | None:
        own = self._assignment
        if not (same_secret(route.run_key, own.key) and {route.sender, route.receiver} <= set(range(own.blocks))):
            return None
        with self._changed:
            self._changed.wait_for(lambda: self._newest >= route.view or self._closed, NEWS_SECONDS)
        links = self._links.get(route.view)
        return Seating(own.rank, links.members, links.switchboard) if links else None

    def all(self) -> dict[int, GrpcLinks]:
        return self._links

    def cut(self, ranks: Iterable[int]) -> None:
        for rank in ranks:
            for links in self._links.values():
                links.lose(rank)

    def tidy(self) -> None:
        """Keeps the newest of the views that are over, to which a block that lags may still send."""
        for view in sorted(view for view, links in self._links.items() if links.is_idle)[:-1]:
            with self._changed:
                links, self._links = self._links[view], {n: each for n, each in self._links.items() if n != view}
            links.close()

    def close(self) -> None:
        with self._changed:
            self._closed = True
            self._changed.notify_all()
        for links in self._links.values():
            links.close()
