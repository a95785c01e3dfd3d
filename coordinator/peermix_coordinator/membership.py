"""Which workers are here, and the stream to each."""

import logging
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field

import grpc

import peermix
from peermix.errors import InputError
from peermix_coordinator.probes import Probes
from peermix_coordinator.registry import Refusal, Registry, UnknownWorker
from peermix_coordinator.store import Enrolment
from peermix_proto import peermix_pb2_grpc
from peermix_proto.addresses import split
from peermix_proto.certificates import requested_key
from peermix_proto.channels import MOST_WORKERS, key_of_caller
from peermix_proto.mailbox import Closed, Mailbox
from peermix_proto.peermix_pb2 import Admission, Application, Hello, Order, Report, Welcome

log = logging.getLogger(__name__)

ORDERS_QUEUED = 64
PATIENCE_SECONDS = 600
RENEWALS_PER_LIFE = 3
LONGEST_ADDRESS = 260  # characters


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
        except Closed, TimeoutError:
            self.orders.close()


class Membership(peermix_pb2_grpc.CoordinatorServicer):
    def __init__(
        self,
        registry: Registry | None,
        changed: threading.Condition,
        current_run: Callable[[], str],
        over: Callable[[Iterable[str]], list[str]],
    ) -> None:
        """Without a `registry` it is on a private socket, and admits anyone. `over` picks runs that cannot go on."""
        self._registry, self._changed, self._current_run, self._over = registry, changed, current_run, over
        self.inbox: Mailbox[tuple[Member, Report | None]] | None = None  # `None` says that a member is gone
        self._members: dict[str, Member] = {}
        self.probes = Probes()

    def members(self) -> list[Member]:
        with self._changed:
            return sorted(self._members.values(), key=lambda member: (len(member.name), member.name))

    def alive(self) -> list[Member]:
        return [member for member in self.members() if member.alive]

    def enrolments(self) -> list[Enrolment]:
        with self._changed:
            return self._registry.enrolments() if self._registry else []

    def revoke(self, name: str, keep_token: bool) -> None:
        """To a run, it is a lost worker."""
        if self._registry is None:
            raise UnknownWorker("a local cluster's workers have no certificates")
        with self._changed:
            self._registry.revoke(name, keep_token)
            if member := self._members.pop(name, None):
                member.orders.close()
        token = "kept" if keep_token else "replaced"
        log.warning("revoked worker %s, and %s the join token", name, token, extra={"worker": name})

    def Enrol(self, request: Application, context: grpc.ServicerContext) -> Admission:
        with _refusing(context, request.name), self._changed:
            if not self._registry or not key_of_caller(context, (token := self._registry.authority.token_key).root):
                raise Refusal(grpc.StatusCode.PERMISSION_DENIED, "it did not show the current join token")
            try:
                key = requested_key(request.request)
            except Exception:  # the parser has several of its own
                raise Refusal(grpc.StatusCode.FAILED_PRECONDITION, "its signing request is unusable") from None
            certificate = self._registry.enrol(request.name, key, request.lasting, [each.key for each in self.alive()])
        log.info("enrolled worker %s from %s", request.name, context.peer(), extra={"worker": request.name})
        return Admission(certificate=certificate, proof=token.proof(certificate))

    def Attend(self, request_iterator: Iterator[Report], context: grpc.ServicerContext) -> Iterator[Order]:
        with _refusing(context):
            key = key_of_caller(context, self._registry.authority.identity.certificate) if self._registry else ""
            if key is None:
                raise Refusal(grpc.StatusCode.UNAUTHENTICATED, "its certificate is not from this coordinator")
        hello = next(request_iterator, Report()).hello
        with _refusing(context, hello.name), self._changed:
            renewal = self._renewal(hello.name, key)
            member = self._admit(hello, key)
        log.info("worker %s joined from %s", member.name, member.address, extra={"worker": member.name})
        threading.Thread(target=self._listen, args=(member, request_iterator), daemon=True).start()
        yield from renewal
        yield Order(run=self._current_run(), welcome=Welcome(over=self._over(hello.checkpointed)))
        yield from self._orders_and_renewals(member, self._registry) if self._registry else member.orders

    def _orders_and_renewals(self, member: Member, registry: Registry) -> Iterator[Order]:
        interval, renewed = registry.authority.certificate_life.total_seconds() / RENEWALS_PER_LIFE, time.monotonic()
        with suppress(Closed, Refusal):
            while True:
                with suppress(TimeoutError):
                    yield member.orders.take(min(PATIENCE_SECONDS, renewed + interval - time.monotonic()))
                if time.monotonic() >= renewed + interval:
                    renewed = time.monotonic()
                    yield from self._renewal(member.name, member.key)

    def _renewal(self, name: str, key: str) -> list[Order]:
        with self._changed:
            return [Order(certificate=self._registry.renew(name, key))] if self._registry else []

    def _admit(self, hello: Hello, key: str) -> Member:
        if hello.version != peermix.__version__:
            advice = f"it runs peermix {hello.version}; install the coordinator's version, {peermix.__version__}"
            raise Refusal(grpc.StatusCode.FAILED_PRECONDITION, advice)
        if key and not _is_tcp(hello.address):
            raise Refusal(grpc.StatusCode.FAILED_PRECONDITION, "its --advertise must be HOST:PORT")
        others = self.alive()
        if any(member.name == hello.name for member in others):
            raise Refusal(grpc.StatusCode.ALREADY_EXISTS, f"a worker named {hello.name} is here; use --name")
        if len(others) >= MOST_WORKERS:
            raise Refusal(grpc.StatusCode.RESOURCE_EXHAUSTED, f"it has {MOST_WORKERS} workers, the most it takes")
        if len(self._members) >= 2 * MOST_WORKERS:
            self._members = {member.name: member for member in others}
        member = self._members[hello.name] = Member(hello.name, hello.address, tuple(hello.jobs), hello.site, key)
        self.probes.between([member], others)
        self._changed.notify_all()
        return member

    def _listen(self, member: Member, reports: Iterator[Report]) -> None:
        with suppress(grpc.RpcError, TimeoutError):
            for report in reports:
                if report.HasField("probed"):
                    self.probes.hear(member, report.probed)
                else:
                    self._pass_on(member, report)
        member.orders.close()
        self.probes.forget(member)
        log.info("worker %s left", member.name, extra={"worker": member.name})
        with suppress(TimeoutError):
            self._pass_on(member, None)

    def _pass_on(self, member: Member, report: Report | None) -> None:
        if self.inbox:
            with suppress(Closed):
                self.inbox.put((member, report), PATIENCE_SECONDS)


@contextmanager
def _refusing(context: grpc.ServicerContext, name: str | None = None) -> Iterator[None]:
    try:
        yield
    except Refusal as refusal:
        log.warning("refused a worker at %s: %s", context.peer(), refusal, extra={"worker": name})
        context.abort(refusal.code, str(refusal))


def _is_tcp(address: str) -> bool:
    with suppress(InputError):
        return len(address) <= LONGEST_ADDRESS and bool(split(address))
    return False
