"""Long-lived gRPC streams to the other blocks of a run."""

import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress

import grpc

from peermix.engine.links import Parcel
from peermix_proto.channels import dial, metadata_of
from peermix_proto.mailbox import Closed, Mailbox
from peermix_proto.parcels import Assembler, MalformedParcel, to_chunks
from peermix_proto.peermix_pb2 import Assignment, Member

SERVICE = "peermix.v1.Peer"  # called without its stubs, since chunks are serialized once for all neighbours
PATIENCE_SECONDS = 3600  # for a neighbour that is alive but slow; a dead one is noticed by its stream
GOODBYE = Parcel(0, "goodbye")  # gRPC does not always tell a stream that was ended from one that broke


class GrpcLinks:
    """Implements `peermix.engine.links.Links` for one view. A stream runs one way, and is opened when first needed."""

    def __init__(self, assignment: Assignment, view: int, queued: int, on_trouble: Callable[[int, str], None]) -> None:
        self._assignment, self._view, self._on_trouble = assignment, view, on_trouble
        self.members: Sequence[Member] = ()  # others may dial in before these are known
        self._inboxes = [Mailbox[Parcel](queued) for _ in range(assignment.blocks)]
        self._outboxes = [Mailbox[list[bytes]](queued) for _ in range(assignment.blocks)]
        self._streams: dict[int, tuple[grpc.Channel, grpc.Future[bytes]]] = {}
        self.down: dict[int, str] = {}  # with the reason
        self._changing, self._finished = threading.RLock(), False

    def send(self, ranks: Sequence[int], parcel: Parcel, patience: float | None = None) -> None:
        encoded = list(to_chunks(parcel))
        for rank in ranks:
            self._open(rank)
            with suppress(Closed):
                try:
                    self._outboxes[rank].put(encoded, PATIENCE_SECONDS if patience is None else patience)
                except TimeoutError:
                    if patience is None:
                        self._break(rank, f"it took nothing for {PATIENCE_SECONDS} s")

    def receive(self, rank: int, patience: float | None = None) -> Parcel | None:
        if patience != 0:
            self._open(rank)  # a worker that dies before it has dialled is noticed by this stream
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

    def cut(self, rank: int, reason: str = "the coordinator has lost it") -> bool:
        """Returns whether the link was up."""
        with self._changing:
            if rank in self.down:
                return False
            self.down[rank] = reason
            self._inboxes[rank].close()
            self._outboxes[rank].close()
        if rank in self._streams:
            self._streams[rank][1].cancel()
        return True

    @property
    def is_idle(self) -> bool:
        return self._finished and all(call.done() for _, call in self._streams.values())

    def close(self) -> None:
        with self._changing:
            self.finish()
        for channel, _ in self._streams.values():
            channel.close()

    def take_in(self, rank: int, chunks: Iterator[bytes]) -> None:
        assembler, inbox, reason = Assembler(), self._inboxes[rank], "its stream broke"
        try:
            for chunk in chunks:
                if rank in self.down:
                    return
                if (parcel := assembler.feed(chunk)) and parcel.label == GOODBYE.label:
                    inbox.close()
                    return
                if parcel:
                    with suppress(Closed):
                        inbox.put(parcel, PATIENCE_SECONDS)
        except MalformedParcel as problem:
            reason = str(problem)
        except (TimeoutError, grpc.RpcError):
            pass
        self._break(rank, reason)

    def _open(self, rank: int) -> None:
        if rank in self._streams:
            return
        with self._changing:
            if self._outboxes[rank].closed:
                return
            channel = dial(self.members[rank].address, bulk=True)
            route = f"{self._view} {self._assignment.rank} {rank}"
            deliver: grpc.StreamUnaryMultiCallable[bytes, bytes] = channel.stream_unary(f"/{SERVICE}/Deliver")
            metadata = ("peermix-key", self._assignment.key), ("peermix-route", route)
            self._streams[rank] = channel, (call := deliver.future(self._chunks_for(rank), metadata=metadata))
        call.add_done_callback(lambda _: self._ended(rank, call))

    def _chunks_for(self, rank: int) -> Iterator[bytes]:
        for chunks in self._outboxes[rank]:
            yield from chunks
        if rank not in self.down:
            yield from to_chunks(GOODBYE)

    def _ended(self, rank: int, call: grpc.Call) -> None:
        # The other end answers only once it has let go of this view, or of this worker.
        self._break(rank, call.details() or "it hung up")

    def _break(self, rank: int, reason: str) -> None:
        if self.cut(rank, reason) and not self._finished:
            self._on_trouble(rank, reason)


class PeerService:
    def __init__(self, find: Callable[[str, int, int, int], GrpcLinks | None]) -> None:
        """`find` is given a caller's key, the view, the caller's rank and the rank that it means to reach."""
        self._find = find

    def add_to(self, server: grpc.Server) -> None:
        deliver: grpc.RpcMethodHandler[bytes, bytes] = grpc.stream_unary_rpc_method_handler(self._deliver)
        server.add_generic_rpc_handlers([grpc.method_handlers_generic_handler(SERVICE, {"Deliver": deliver})])

    def _deliver(self, chunks: Iterator[bytes], context: grpc.ServicerContext) -> bytes:
        metadata, links = metadata_of(context), None
        with suppress(ValueError):
            view, sender, receiver = map(int, metadata.get("peermix-route", "").split())
            links = self._find(metadata.get("peermix-key", ""), view, sender, receiver)
        if links is None:
            context.abort(grpc.StatusCode.PERMISSION_DENIED, "another worker answers there; check its --advertise")
        links.take_in(sender, chunks)
        return b""
