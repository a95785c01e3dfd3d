"""Long-lived gRPC streams to the other blocks of a run."""

import logging
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import partial

import grpc

from peermix.engine.links import Parcel
from peermix.placement import Placement
from peermix_proto.mailbox import Closed, Mailbox
from peermix_proto.meeting import meeting_point
from peermix_proto.parcels import Assembler, MalformedParcel, to_chunks
from peermix_proto.peermix_pb2 import Assignment, Member
from peermix_worker.doorway import Doorway, cause_of
from peermix_worker.posers import without_posers
from peermix_worker.streams import COLLECT, DELIVER, PATIENCE_SECONDS, Route, Switchboard

log = logging.getLogger(__name__)

GOODBYE = Parcel(0, "goodbye")  # gRPC does not always tell a stream that was ended from one that broke


class GrpcLinks:
    """Implements `peermix.engine.links.Links` for one view.

    A stream runs one way, and is opened when first needed by whichever of its ends is not its `meeting_point`.
    """

    def __init__(
        self,
        assignment: Assignment,
        placement: Placement,
        view: int,
        queued: int,
        on_trouble: Callable[[int, str], None],
    ) -> None:
        self._key, self._rank, self._placement = assignment.key, assignment.rank, placement
        self._view, self._on_trouble = view, on_trouble
        self.members: Sequence[Member] = ()
        self._inboxes = [Mailbox[Parcel](queued) for _ in range(assignment.blocks)]
        self._outboxes = [Mailbox[list[bytes]](queued) for _ in range(assignment.blocks)]
        self._opened: set[tuple[int, int]] = set()  # by sender and receiver
        self._calls: list[tuple[int, grpc.Channel, grpc.Future[bytes]]] = []  # each with the rank at its other end
        self.switchboard = Switchboard(self._rank, self._take_in, self._chunks_for, self._break)
        self.down: dict[int, str] = {}  # with the reason
        self._changing, self._finished = threading.RLock(), False

    def introduce(self, members: Sequence[Member], doorway: Doorway) -> None:
        self.members, self._doorway = members, doorway
        for rank, member in enumerate(members):
            # A sender that cannot dial this block has no way to ask for its stream.
            if rank != self._rank and not member.absent and meeting_point(members, rank, self._rank) == rank:
                self._open(rank, self._rank)

    def send(self, ranks: Sequence[int], parcel: Parcel, patience: float | None = None) -> None:
        encoded = list(to_chunks(parcel))
        for rank in ranks:
            self._open(self._rank, rank)
            with suppress(Closed):
                try:
                    self._outboxes[rank].put(encoded, PATIENCE_SECONDS if patience is None else patience)
                except TimeoutError:
                    if patience is None:
                        self._break(rank, f"it took nothing for {PATIENCE_SECONDS} s")

    def receive(self, rank: int, patience: float | None = None) -> Parcel | None:
        self._open(rank, self._rank)
        if patience != 0:
            self._open(self._rank, rank)  # a worker that dies before it has dialled is noticed by this stream
        try:
            return self._inboxes[rank].take(PATIENCE_SECONDS if patience is None else patience)
        except (Closed, TimeoutError) as reason:
            if patience is None and isinstance(reason, TimeoutError):
                self._break(rank, f"it sent nothing for {PATIENCE_SECONDS} s")
            return None

    def is_up(self, rank: int) -> bool:
        return rank not in self.down

    def finish(self) -> None:
        self._finished = True
        for inbox, outbox in zip(self._inboxes, self._outboxes, strict=True):
            inbox.close()
            outbox.close()

    def hang_up(self, rank: int) -> None:
        if not self._finished:
            self.cut(rank, "the other end has lost it")

    def lose(self, rank: int) -> None:
        """The links that it relayed go with it."""
        self.cut(rank, "the coordinator has lost it")
        for other in range(len(self.members)):
            if other != self._rank and meeting_point(self.members, self._rank, other) == rank:
                self.cut(other, "the worker in between is lost")

    def cut(self, rank: int, reason: str) -> bool:
        """Returns whether the link was up."""
        with self._changing:
            if rank in self.down:
                return False
            self.down[rank] = reason
            self._inboxes[rank].close()
            self._outboxes[rank].close()
        for end, _, call in self._calls:
            if end == rank:
                call.cancel()
        return True

    @property
    def is_idle(self) -> bool:
        return self._finished and self.switchboard.is_idle and all(call.done() for *_, call in self._calls)

    def close(self) -> None:
        with self._changing:
            self.finish()
        self.switchboard.close()
        for _, channel, _ in self._calls:
            channel.close()

    def _open(self, sender: int, receiver: int) -> None:
        if (sender, receiver) in self._opened:
            return
        rank, host = receiver if sender == self._rank else sender, meeting_point(self.members, sender, receiver)
        with self._changing:
            self._opened.add((sender, receiver))
            if host is not None and host != self._rank and not self._outboxes[rank].closed:
                self._dial(Route(self._key, self._view, sender, receiver), rank, host)
        if host is None and sender == self._rank:
            reason = "neither can dial the other, nor both a third; open a port, or correct an --advertise"
            # While a block is missing, new links would be no better.
            (self.cut if any(member.absent for member in self.members) else self._break)(rank, reason)

    def _dial(self, route: Route, rank: int, host: int) -> None:
        channel = self._doorway.dial(self.members[host])
        seal = None if host == rank else self._doorway.seal(self.members[rank], repr(route))
        if route.sender == self._rank:
            deliver: grpc.StreamUnaryMultiCallable[bytes, bytes] = channel.stream_unary(DELIVER)
            chunks = self._chunks_for(rank)
            delivery = deliver.future(seal.close(chunks) if seal else chunks, metadata=route.metadata)
            self._calls.append((rank, channel, delivery))
            # The other end answers only once it has let go of this view, or of this worker.
            delivery.add_done_callback(lambda _: self._break(rank, cause_of(delivery)))
        else:
            collect: grpc.UnaryStreamMultiCallable[bytes, bytes] = channel.unary_stream(COLLECT)
            call = collect(b"", metadata=route.metadata)
            self._calls.append((rank, channel, call))  # type: ignore[arg-type]
            take_in = partial(self._take_in, rank, seal.open(call) if seal else call)
            threading.Thread(target=take_in, name="collect", daemon=True).start()

    def _take_in(self, rank: int, chunks: Iterator[bytes]) -> None:
        assembler, inbox, reason, warned = Assembler(), self._inboxes[rank], "its stream broke", False
        agents = self._placement.hosted_by(rank)
        try:
            for chunk in chunks:
                if rank in self.down:
                    return
                if (parcel := assembler.feed(chunk)) is None:
                    continue
                if parcel.label == GOODBYE.label:
                    inbox.close()
                    return
                parcel, posed_as = without_posers(parcel, agents)
                if posed_as and not warned:
                    name, warned = self.members[rank].name, True
                    log.warning("refused what worker %s sent as agent %d, which it does not host", name, posed_as[0])
                with suppress(Closed):
                    inbox.put(parcel, PATIENCE_SECONDS)
        except MalformedParcel as problem:
            reason = str(problem)
        except TimeoutError, grpc.RpcError:
            pass
        self._break(rank, reason)

    def _chunks_for(self, rank: int) -> Iterator[bytes]:
        for chunks in self._outboxes[rank]:
            yield from chunks
        if rank not in self.down:
            yield from to_chunks(GOODBYE)

    def _break(self, rank: int, reason: str) -> None:
        """Once this block is done, one stream's end must not cut off the other, whose sender may still be at work."""
        if not self._finished and self.cut(rank, reason):
            self._on_trouble(rank, reason)
