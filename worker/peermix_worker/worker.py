"""A worker's life: join the coordinator, take its orders, and join again if it is lost. Jobs go on meanwhile."""

import gc
import logging
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import grpc

import peermix
from peermix.errors import InputError
from peermix_proto import addresses, peermix_pb2_grpc
from peermix_proto.channels import dial
from peermix_proto.mailbox import Closed, Mailbox
from peermix_proto.peermix_pb2 import Hello, Member, Order, Probed, Report
from peermix_worker.credentials import Credentials
from peermix_worker.data_root import under_data_root
from peermix_worker.doorway import Doorway, cause_of
from peermix_worker.job import Job
from peermix_worker.shelf import Shelf
from peermix_worker.site import Site
from peermix_worker.streams import PATIENCE_SECONDS, PeerService, Route, Seating

log = logging.getLogger(__name__)

REPORTS_QUEUED = 64
RETRY_SECONDS = 0.5
WIND_DOWN_SECONDS = 2  # for a released job's threads to end
REFUSALS = (grpc.StatusCode.PERMISSION_DENIED, grpc.StatusCode.FAILED_PRECONDITION)


@dataclass(frozen=True)
class WorkerSettings:
    coordinator: str
    name: str
    credentials: Credentials | None  # none on a private Unix socket
    data_root: Path
    checkpoints: Shelf
    site: Site
    listen: str | None = None
    advertise: str | None = None


class Worker:
    def __init__(self, settings: WorkerSettings) -> None:
        for option in ("coordinator", "listen", "advertise"):
            if (address := getattr(settings, option)) and settings.credentials:
                addresses.split(address, f"--{option}")
        self._settings, self._credentials = settings, settings.credentials
        self._doorway = Doorway(settings.credentials, settings.listen, settings.advertise)
        self._peers = PeerService(self._seatings, self._doorway.key_of)
        self._jobs: dict[str, Job] = {}
        self._last_trouble = ""

    def serve(self) -> None:
        """Returns only by an exception: an `InputError` if the coordinator will never admit this worker."""
        try:
            while True:
                try:
                    self._attend()
                except (OSError, Closed) as error:
                    self._note(str(error))
                except grpc.RpcError as error:
                    if error.code() in REFUSALS:
                        raise InputError(f"the coordinator refused this worker: {error.details()}") from None
                    if self._credentials and error.code() == grpc.StatusCode.UNAUTHENTICATED:
                        self._credentials.recognized = False
                    self._note(cause_of(error))
                time.sleep(RETRY_SECONDS)
        finally:
            self._doorway.close()

    def _attend(self) -> None:
        settings, reports = self._settings, Mailbox[Report](REPORTS_QUEUED)
        if self._credentials:
            self._credentials.ensure(settings.coordinator, settings.name)
        address = self._doorway.open(settings.coordinator, self._peers.handler)
        hello = Hello(name=settings.name, address=address, version=peermix.__version__, jobs=self._jobs)
        hello.checkpointed.extend(settings.checkpoints.runs())
        hello.site = settings.site.introduction()
        reports.put(Report(hello=hello), timeout=0)
        try:
            with dial(settings.coordinator, self._credentials.as_caller() if self._credentials else None) as channel:
                for order in peermix_pb2_grpc.CoordinatorStub(channel).Attend(iter(reports)):
                    self._obey(order, reports)
        finally:
            self._doorway.health.set(False)
            reports.close()

    def _obey(self, order: Order, reports: Mailbox[Report]) -> None:
        jobs = [job for job in self._jobs.values() if job.run == order.run and order.job in ("", job.id)]
        match order.WhichOneof("body"):
            case "welcome":
                log.info("joined %s as %s", self._settings.coordinator, self._settings.name)
                self._last_trouble = ""
                self._doorway.health.set(True)
                self._release(stale := [job for job in self._jobs.values() if job.run != order.run])
                self._discard(order.welcome.over, stale)
            case "certificate" if self._credentials:
                self._credentials.renew(order.certificate)
            case "probe":
                threading.Thread(target=self._probe, args=(order.probe.targets, reports), daemon=True).start()
            case "warning":
                log.warning("%s", order.warning)
            case "prepare":
                self._release([job for job in self._jobs.values() if job.run != order.run])
                locate = partial(under_data_root, self._settings.data_root)
                job = Job(order, self._settings.checkpoints.of(order.run), locate, self._settings.site)
                self._jobs = self._jobs | {job.id: job}
                job.attach(reports)
            case "attach":
                for job in jobs:
                    job.attach(reports)
            case "release":
                self._release(jobs)
                if order.release.for_good:
                    self._discard([order.run], jobs)
            case "cut":
                for links in filter(None, (job.views.all().get(order.cut.view) for job in jobs)):
                    links.hang_up(order.cut.rank)
            case _:
                for job in jobs:
                    if order.commit.members:
                        job.views.introduce(order.commit.view, order.commit.members, self._doorway)
                    job.obey(order)

    def _discard(self, runs: Sequence[str], released: list[Job]) -> None:
        def discard() -> None:
            for job in released:
                job.thread.join(PATIENCE_SECONDS)  # it may be writing a checkpoint
            for run in runs:
                self._settings.checkpoints.discard(run)

        threading.Thread(target=discard, daemon=True).start()

    def _release(self, jobs: list[Job]) -> None:
        self._jobs = {id: job for id, job in self._jobs.items() if job not in jobs}
        for job in jobs:
            job.release()
        if jobs:  # their tensors hang in cycles, and an idle process would never collect them
            collector = threading.Timer(WIND_DOWN_SECONDS, gc.collect)
            collector.daemon = True
            collector.start()

    def _seatings(self, route: Route) -> Iterator[Seating]:
        return filter(None, (job.views.seating(route) for job in self._jobs.values()))

    def _probe(self, targets: Sequence[Member], reports: Mailbox[Report]) -> None:
        with suppress(Closed, TimeoutError):
            reports.put(Report(probed=Probed(failures=self._doorway.probe(targets))), PATIENCE_SECONDS)

    def _note(self, trouble: str) -> None:
        if trouble != self._last_trouble:
            log.warning("waiting for the coordinator at %s: %s", self._settings.coordinator, trouble)
        self._last_trouble = trouble
