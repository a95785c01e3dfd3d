"""Takes one run from placement to results. It is off the rounds' path: workers pace each other."""

import json
import threading
import time
from collections import deque
from collections.abc import Callable, Sequence

from peermix.arrays import Tensors
from peermix.engine.horizon import Aborted
from peermix.engine.links import Parcel
from peermix.engine.readings import Reading
from peermix.errors import InputError, PeermixError
from peermix.results.recorder import Recorder
from peermix.spec import Spec
from peermix.tasks.base import Facts
from peermix_coordinator.membership import Member, Post
from peermix_coordinator.tokens import new_secret
from peermix_proto import peermix_pb2 as wire
from peermix_proto.mailbox import Mailbox
from peermix_proto.parcels import Assembler

REPORTS_QUEUED = 64
TICK_SECONDS = 0.05
PREPARE_SECONDS = 3600
PROMISE_SECONDS = 60
CAUSE_SECONDS = 2  # after a broken link, for the report of what broke it


class Conductor:
    def __init__(self, run: str, recorder: Recorder, members: Sequence[Member]) -> None:
        self._run, self._recorder, self._members = run, recorder, members
        self._inbox = Mailbox[tuple[int, wire.Report | None]](REPORTS_QUEUED)
        self._stopping, self._aborting = threading.Event(), threading.Event()
        self._deadline: tuple[float, PeermixError] | None = None
        self._link_broken = self._holding = False
        self._assemblers = [Assembler() for _ in self._members]
        self._readings = [deque[Reading]() for _ in self._members]
        self._facts: dict[int, Facts] = {}
        self._public_keys: dict[int, bytes] = {}
        self._promises: dict[int, int] = {}
        self._done: set[int] = set()
        self._states: Tensors = {}
        self._average: Tensors | None = None

    def stop(self) -> None:
        """End at a round that all workers can agree on, with an evaluation and the models."""
        self._stopping.set()

    def abort(self) -> None:
        """End now, with the metrics alone."""
        self._aborting.set()

    def conduct(self, spec: Spec, on_begin: Callable[[], None]) -> None:
        try:
            self._prepare(spec)
            on_begin()
            self._train()
        finally:
            self._inbox.close()
            self._tell_all(wire.Order(release=wire.Nothing()))
            for member in self._members:
                member.post = None
        self._recorder.complete(self._states, self._average)

    def _prepare(self, spec: Spec) -> None:
        self._placement = spec.placement(len(self._members))
        assignment = wire.Assignment(
            spec=json.dumps(spec.as_document()),
            members=[wire.Member(name=member.name, address=member.address) for member in self._members],
            key=new_secret(),
        )
        for assignment.rank, member in enumerate(self._members):
            member.post = Post(self._run, assignment.rank, self._agents_of(assignment.rank), self._inbox)
            member.tell(wire.Order(run=self._run, prepare=assignment))
            if not member.alive:
                raise self._lost(member)
        self._allow(PREPARE_SECONDS, f"the workers did not load the data within {PREPARE_SECONDS} s")
        while len(self._facts) < len(self._members):
            if self._stopping.is_set():
                raise Aborted
            self._take_report()
        self._deadline = None
        for rank, facts in self._facts.items():
            if facts != self._facts[0]:
                raise InputError(f"workers {self._members[0].name} and {self._members[rank].name} read different data")
        self._recorder.begin(spec.resolve(self._facts[0]), self._facts[0], workers=len(self._members))

    def _train(self) -> None:
        self._tell_all(wire.Order(start=wire.Start(public_keys=self._public_keys)))
        while len(self._done) < len(self._members):
            if self._stopping.is_set() and not self._holding:
                self._holding = True
                self._allow(PROMISE_SECONDS, f"a worker did not answer the stop within {PROMISE_SECONDS} s")
                self._tell_all(wire.Order(hold=wire.Nothing()))
            self._take_report()

    def _take_report(self) -> None:
        if self._aborting.is_set():
            raise Aborted
        if self._deadline and time.monotonic() > self._deadline[0]:
            raise self._deadline[1]
        try:
            rank, report = self._inbox.take(TICK_SECONDS)
        except TimeoutError:
            return
        if report is None:
            if rank not in self._done:
                raise self._lost(self._members[rank])
            return
        match report.WhichOneof("body"):
            case "ready":
                self._facts[rank] = Facts.model_validate_json(report.ready.facts)
                own = report.ready.public_keys.keys() & self._agents_of(rank)  # nobody vouches for another's agent
                self._public_keys |= {agent: report.ready.public_keys[agent] for agent in own}
            case "chunk":
                if parcel := self._assemblers[rank].feed(report.chunk):
                    self._keep(rank, parcel)
            case "promise":
                self._promised(rank, report.promise)
            case "failure":
                self._failed(self._members[rank], report.failure)
            case "done":
                self._done.add(rank)

    def _keep(self, rank: int, parcel: Parcel) -> None:
        match parcel.label:
            case "reading":
                self._readings[rank].append(Reading.unflattened(parcel.round, parcel.tensors))
                if all(self._readings):
                    self._recorder.record([waiting.popleft() for waiting in self._readings])
            case "agent":
                self._states |= parcel.tensors
            case "average":
                self._average = parcel.tensors

    def _promised(self, rank: int, round: int) -> None:
        self._promises[rank] = round
        if len(self._promises) == len(self._members) and not self._link_broken:
            self._deadline = None
            self._tell_all(wire.Order(end_at=max(self._promises.values()) + 1))

    def _failed(self, member: Member, failure: wire.Failure) -> None:
        message = f"{failure.message} (on worker {member.name})"
        if not failure.of_link:
            raise InputError(message) if failure.bad_input else PeermixError(message)
        if not self._link_broken:
            self._allow(CAUSE_SECONDS, message)
            self._link_broken = True

    def _agents_of(self, rank: int) -> list[int]:
        return [*self._placement.hosted_by(rank), *self._placement.added_to(rank)]

    def _lost(self, member: Member) -> PeermixError:
        self._recorder.event("worker-lost", worker=member.name)
        return PeermixError(f"worker {member.name} was lost")

    def _allow(self, seconds: float, complaint: str) -> None:
        if not self._link_broken:
            self._deadline = time.monotonic() + seconds, PeermixError(complaint)

    def _tell_all(self, order: wire.Order) -> None:
        order.run = self._run
        for member in self._members:
            member.tell(order)
