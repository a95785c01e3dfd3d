"""Which workers are here, and the stream to each."""

import logging
import threading
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field

import grpc

import peermix
from peermix_coordinator.probes import Probes
from peermix_proto import peermix_pb2_grpc
from peermix_proto.channels import MOST_WORKERS, metadata_of, same_secret
from peermix_proto.mailbox import Closed, Mailbox
from peermix_proto.peermix_pb2 import Admission, Application, Hello, Order, Report, Welcome

log = logging.getLogger(__name__)

ORDERS_QUEUED = 64
PATIENCE_SECONDS = 600


@dataclass(eq=False)
class Member:
    name: str
    address: str
    jobs: tuple[str, ...]  # that it had when it came
    site: str  # as JSON; empty if it has no data of its own
    key: str = ""  # public, from its certificate; empty on a Unix socket
    cannot_dial: dict[str, str] = field(default_factory=dict)  # why, by the other worker's key
    orders: Mailbox[Order] = field(default_factory=lambda: Mailbox(ORDERS_QUEUED))

    @property
    def alive(self) -> bool:
        return not self.orders.closed

    def tell(self, order: Order) -> None:
        """Never waits: a worker that has stopped taking orders is dropped."""
        try:
            self.orders.put(order, timeout=0)
        except (Closed, TimeoutError):
            self.orders.close()


class Membership(peermix_pb2_grpc.CoordinatorServicer):
    def __init__(self, join_token: str, changed: threading.Condition, current_run: Callable[[], str]) -> None:
        self._join_token, self._changed, self._current_run = join_token, changed, current_run
        self.inbox: Mailbox[tuple[Member, Report | None]] | None = None  # `None` says that a member is gone
        self._members: dict[str, Member] = {}
        self.probes = Probes()

    def members(self) -> list[Member]:
        with self._changed:
            return sorted(self._members.values(), key=lambda member: (len(member.name), member.name))

    def alive(self) -> list[Member]:
        return [member for member in self.members() if member.alive]

    def Enrol(self, request: Application, context: grpc.ServicerContext) -> Admission:
        context.abort(grpc.StatusCode.UNIMPLEMENTED, "this coordinator issues no certificates")

    def Attend(self, request_iterator: Iterator[Report], context: grpc.ServicerContext) -> Iterator[Order]:
        if not same_secret(metadata_of(context).get("peermix-join-token-bin", ""), self._join_token):
            log.warning("refused a worker at %s: wrong join token", context.peer())
            context.abort(grpc.StatusCode.UNAUTHENTICATED, "wrong join token; `peermix token --join` prints it")
        member = self._admit(next(request_iterator, Report()).hello, context)
        threading.Thread(target=self._listen, args=(member, request_iterator), daemon=True).start()
        yield Order(run=self._current_run(), welcome=Welcome())
        yield from member.orders

    def _admit(self, hello: Hello, context: grpc.ServicerContext) -> Member:
        if hello.version != peermix.__version__:
            advice = f"it runs peermix {hello.version}; install the coordinator's version, {peermix.__version__}"
            context.abort(grpc.StatusCode.FAILED_PRECONDITION, advice)
        with self._changed:
            if any(member.name == hello.name for member in self.alive()):
                context.abort(grpc.StatusCode.ALREADY_EXISTS, f"a worker named {hello.name} is here; use --name")
            if len(self.alive()) >= MOST_WORKERS:
                context.abort(grpc.StatusCode.RESOURCE_EXHAUSTED, f"it has {MOST_WORKERS} workers, the most it takes")
            if len(self._members) >= 2 * MOST_WORKERS:
                self._members = {member.name: member for member in self.alive()}
            member = self._members[hello.name] = Member(hello.name, hello.address, tuple(hello.jobs), hello.site)
            self._changed.notify_all()
        log.info("worker %s joined from %s", member.name, member.address)
        return member

    def _listen(self, member: Member, reports: Iterator[Report]) -> None:
        with suppress(grpc.RpcError, TimeoutError):
            for report in reports:
                self._pass_on(member, report)
        member.orders.close()
        log.info("worker %s left", member.name)
        with suppress(TimeoutError):
            self._pass_on(member, None)

    def _pass_on(self, member: Member, report: Report | None) -> None:
        if self.inbox:
            with suppress(Closed):
                self.inbox.put((member, report), PATIENCE_SECONDS)
