"""The streams that other blocks open here: to deliver, to collect, or to meet each other."""

import logging
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple, NoReturn

import grpc

from peermix_proto.channels import metadata_of
from peermix_proto.mailbox import Closed, Mailbox
from peermix_proto.meeting import meeting_point
from peermix_proto.peermix_pb2 import Member

log = logging.getLogger(__name__)

SERVICE = "peermix.v1.Peer"  # called without its stubs, since chunks are serialized once for all neighbours
DELIVER, COLLECT = f"/{SERVICE}/Deliver", f"/{SERVICE}/Collect"
PATIENCE_SECONDS = 3600  # for a neighbour that is alive but slow; a dead one is noticed by its stream
CHUNKS_RELAYED = 4  # in the queue of each stream


class Route(NamedTuple):
    run_key: str
    view: int
    sender: int
    receiver: int

    @property
    def metadata(self) -> tuple[tuple[str, str], ...]:
        return (("peermix-route", " ".join(map(str, self))),)

    @classmethod
    def of(cls, context: grpc.ServicerContext) -> Route:
        """Raises a `ValueError`."""
        key, view, sender, receiver = metadata_of(context).get("peermix-route", "").split()
        return cls(key, int(view), int(sender), int(receiver))


class Switchboard:
    """One block's, in one view."""

    def __init__(
        self,
        rank: int,
        take_in: Callable[[int, Iterator[bytes]], None],
        chunks_for: Callable[[int], Iterator[bytes]],
        on_break: Callable[[int, str], None],
    ) -> None:
        self._rank, self._take_in, self._chunks_for, self._on_break = rank, take_in, chunks_for, on_break
        self._relays: dict[Route, Mailbox[bytes]] = {}
        self._calls: dict[tuple[Route, int], grpc.ServicerContext] = {}  # by route and caller
        self._changing, self._closed = threading.Lock(), False

    @property
    def is_idle(self) -> bool:
        with self._changing:
            return not any(call.is_active() for (route, _), call in self._calls.items() if route.receiver != self._rank)

    def claim(self, route: Route, caller: int, context: grpc.ServicerContext) -> bool:
        """Each end of a stream can be taken once."""
        with self._changing:
            return self._calls.setdefault((route, caller), context) is context

    def deliver(self, route: Route, chunks: Iterator[bytes]) -> None:
        if route.receiver == self._rank:
            self._take_in(route.sender, chunks)
            return
        relay = self._relay(route)
        with suppress(Closed, TimeoutError, grpc.RpcError):
            for chunk in chunks:
                relay.put(chunk, PATIENCE_SECONDS)
        relay.close()

    def collect(self, route: Route, context: grpc.ServicerContext) -> Iterator[bytes]:
        relay = None if route.sender == self._rank else self._relay(route)

        def end() -> None:
            relay.close() if relay else self._on_break(route.receiver, "it hung up")

        if not context.add_callback(end):
            end()
        return iter(relay) if relay else self._chunks_for(route.receiver)

    def close(self) -> None:
        with self._changing:
            self._closed = True
            for relay in self._relays.values():
                relay.close()

    def _relay(self, route: Route) -> Mailbox[bytes]:
        with self._changing:
            relay = self._relays.setdefault(route, Mailbox(CHUNKS_RELAYED))
            if self._closed:
                relay.close()
            return relay


class Seating(NamedTuple):
    """A block of this worker's, in the view that a route names."""

    rank: int
    members: Sequence[Member]
    switchboard: Switchboard


class PeerService:
    """Lets a caller stand only for the block that the coordinator has given to its key."""

    def __init__(
        self, find: Callable[[Route], Iterator[Seating]], key_of: Callable[[grpc.ServicerContext], str | None]
    ) -> None:
        self._find, self._key_of = find, key_of
        deliver: grpc.RpcMethodHandler[bytes, bytes] = grpc.stream_unary_rpc_method_handler(self._deliver)
        collect: grpc.RpcMethodHandler[bytes, bytes] = grpc.unary_stream_rpc_method_handler(self._collect)
        self.handler = grpc.method_handlers_generic_handler(SERVICE, {"Deliver": deliver, "Collect": collect})

    def _deliver(self, chunks: Iterator[bytes], context: grpc.ServicerContext) -> bytes:
        route, switchboard = self._admit(context, sending=True)
        switchboard.deliver(route, chunks)
        return b""

    def _collect(self, _: bytes, context: grpc.ServicerContext) -> Iterator[bytes]:
        route, switchboard = self._admit(context, sending=False)
        return switchboard.collect(route, context)

    def _admit(self, context: grpc.ServicerContext, sending: bool) -> tuple[Route, Switchboard]:
        if (key := self._key_of(context)) is None:
            _refuse(context, "its certificate is not from this coordinator")
        try:
            route = Route.of(context)
        except ValueError:
            _refuse(context, "it names no route")
        caller = route.sender if sending else route.receiver
        for rank, members, switchboard in self._find(route):
            if members[caller].key != key or members[caller].absent:
                poser = next((f"worker {each.name}" for each in members if each.key == key), "it")
                _refuse(context, f"{poser} poses as block {caller}, which it does not host")
            if rank != caller and meeting_point(members, route.sender, route.receiver) == rank:
                if not switchboard.claim(route, caller, context):
                    _refuse(context, "that stream is open already")
                return route, switchboard
        return _refuse(context, "no block here expects that stream")


def _refuse(context: grpc.ServicerContext, reason: str) -> NoReturn:
    log.warning("refused a stream from %s: %s", context.peer(), reason)
    context.abort(grpc.StatusCode.PERMISSION_DENIED, reason)
