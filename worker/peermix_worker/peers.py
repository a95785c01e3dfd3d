"""Long-lived gRPC streams to the other workers of a run."""

import threading
from collections.abc import Iterator, Sequence
from itertools import chain

import grpc

from peermix.engine.links import Parcel
from peermix.errors import PeermixError
from peermix_proto.channels import dial, metadata_of, same_secret
from peermix_proto.mailbox import Closed, Mailbox
from peermix_proto.parcels import Assembler, MalformedParcel, to_chunks
from peermix_proto.peermix_pb2 import Assignment

SERVICE = "peermix.v1.Peer"  # called without its stubs, since chunks are serialized once for all neighbours
PARCELS_QUEUED = 2  # on each side of each link
PATIENCE_SECONDS = 3600  # for a neighbour that is alive but slow; a dead one is noticed by its stream


class LinkError(PeermixError):
    """A neighbouring worker cannot be heard or reached."""


class GrpcLinks:
    """Implements `peermix.engine.links.Links`. A stream runs one way, and is opened by its first parcel."""

    def __init__(self, assignment: Assignment) -> None:
        self._assignment = assignment
        self._inboxes = [Mailbox[Parcel](PARCELS_QUEUED) for _ in assignment.members]
        self._outboxes = [Mailbox[list[bytes]](PARCELS_QUEUED) for _ in assignment.members]
        self._streams: dict[int, tuple[grpc.Channel, grpc.Future[bytes]]] = {}
        self._dialling = threading.Lock()

    def send(self, ranks: Sequence[int], parcel: Parcel) -> None:
        encoded = list(to_chunks(parcel))
        for rank in ranks:
            if rank not in self._streams:
                self._open(rank)
            try:
                self._outboxes[rank].put(encoded, PATIENCE_SECONDS)
            except Closed as reason:
                raise LinkError(reason) from None
            except TimeoutError:
                raise LinkError(self._trouble(rank, f"it took nothing for {PATIENCE_SECONDS} s")) from None

    def receive(self, rank: int) -> Parcel:
        try:
            return self._inboxes[rank].take(PATIENCE_SECONDS)
        except Closed as reason:
            raise LinkError(reason) from None
        except TimeoutError:
            raise LinkError(self._trouble(rank, f"it sent nothing for {PATIENCE_SECONDS} s")) from None

    def rank_of(self, metadata: dict[str, str]) -> int | None:
        """The caller's rank, if it belongs to this run and meant to reach this worker."""
        if not same_secret(metadata.get("peermix-key", ""), self._assignment.key):
            return None
        routes = {f"{rank}>{self._assignment.rank}": rank for rank in range(len(self._inboxes))}
        return routes.get(metadata.get("peermix-route", ""))

    def take_in(self, rank: int, chunks: Iterator[bytes]) -> None:
        assembler, inbox = Assembler(), self._inboxes[rank]
        try:
            for chunk in chunks:
                if parcel := assembler.feed(chunk):
                    inbox.put(parcel, PATIENCE_SECONDS)
        except MalformedParcel as problem:
            inbox.close(self._trouble(rank, problem))
        except (Closed, TimeoutError, grpc.RpcError):
            pass
        finally:
            inbox.close(self._trouble(rank, "its stream ended"))

    def close(self) -> None:
        with self._dialling:
            self._close_mailboxes("the run is over")
            for channel, _ in self._streams.values():
                channel.close()

    def _open(self, rank: int) -> None:
        with self._dialling:
            if self._outboxes[rank].closed:
                return
            channel = dial(self._assignment.members[rank].address)
            deliver: grpc.StreamUnaryMultiCallable[bytes, bytes] = channel.stream_unary(f"/{SERVICE}/Deliver")
            call = deliver.future(
                chain.from_iterable(self._outboxes[rank]),
                metadata=(("peermix-key", self._assignment.key), ("peermix-route", f"{self._assignment.rank}>{rank}")),
            )
            self._streams[rank] = channel, call
            # The engine may be waiting on any neighbour, and none will go on without this one.
            call.add_done_callback(lambda _: self._close_mailboxes(self._trouble(rank, call.details())))

    def _close_mailboxes(self, reason: str) -> None:
        for inbox, outbox in zip(self._inboxes, self._outboxes, strict=True):
            inbox.close(reason)
            outbox.close(reason)

    def _trouble(self, rank: int, reason: object) -> str:
        member = self._assignment.members[rank]
        return f"lost the link to worker {member.name} at {member.address}: {reason}"


class PeerService:
    def __init__(self) -> None:
        self.links: GrpcLinks | None = None

    def add_to(self, server: grpc.Server) -> None:
        deliver: grpc.RpcMethodHandler[bytes, bytes] = grpc.stream_unary_rpc_method_handler(self._deliver)
        server.add_generic_rpc_handlers([grpc.method_handlers_generic_handler(SERVICE, {"Deliver": deliver})])

    def _deliver(self, chunks: Iterator[bytes], context: grpc.ServicerContext) -> bytes:
        links = self.links
        if links is None or (rank := links.rank_of(metadata_of(context))) is None:
            context.abort(grpc.StatusCode.PERMISSION_DENIED, "another worker answers there; check its --advertise")
        links.take_in(rank, chunks)
        return b""
