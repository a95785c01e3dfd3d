"""A worker's life: join the coordinator, take its orders, and join again if it is lost. Jobs go on meanwhile."""

import logging
import shutil
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import grpc

import peermix
from peermix.errors import InputError
from peermix_proto import peermix_pb2_grpc
from peermix_proto.channels import dial, join_address, listen
from peermix_proto.health import Health
from peermix_proto.mailbox import Closed, Mailbox
from peermix_proto.peermix_pb2 import Hello, Order, Report
from peermix_worker import addresses
from peermix_worker.job import Job
from peermix_worker.peers import PATIENCE_SECONDS, GrpcLinks, PeerService
from peermix_worker.site import Site

log = logging.getLogger(__name__)

REPORTS_QUEUED = 64
RETRY_SECONDS = 0.5
REFUSALS = (grpc.StatusCode.UNAUTHENTICATED, grpc.StatusCode.FAILED_PRECONDITION)


@dataclass(frozen=True)
class WorkerSettings:
    coordinator: str
    name: str
    join_token: Callable[[], str]  # asked at each attempt, since a token file may appear later
    data_root: Path
    checkpoints: Callable[[str], Path]  # the folder for a run's
    site: Site
    listen: str | None = None
    advertise: str | None = None


class Worker:
    def __init__(self, settings: WorkerSettings) -> None:
        for option in ("coordinator", "listen", "advertise"):
            if (address := getattr(settings, option)) and not addresses.is_unix(address):
                addresses.split(address, f"--{option}")
        self._settings, self._peers = settings, PeerService(self._links_for)
        self._server: grpc.Server | None = None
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
                    self._note(error.details() or error.code().name)
                time.sleep(RETRY_SECONDS)
        finally:
            if self._server:
                self._server.stop(grace=None)

    def _attend(self) -> None:
        settings, reports = self._settings, Mailbox[Report](REPORTS_QUEUED)
        hello = Hello(name=settings.name, address=self._listen(), version=peermix.__version__, jobs=self._jobs)
        hello.site = settings.site.introduction()
        reports.put(Report(hello=hello), timeout=0)
        metadata = (("peermix-join-token-bin", settings.join_token().encode()),)
        try:
            with dial(settings.coordinator) as channel:
                for order in peermix_pb2_grpc.CoordinatorStub(channel).Attend(iter(reports), metadata=metadata):
                    self._obey(order, reports)
        finally:
            self._health.set(False)
            reports.close()

    def _obey(self, order: Order, reports: Mailbox[Report]) -> None:
        jobs = [job for job in self._jobs.values() if job.run == order.run and order.job in ("", job.id)]
        match order.WhichOneof("body"):
            case "welcome":
                log.info("joined %s as %s", self._settings.coordinator, self._settings.name)
                self._last_trouble = ""
                self._health.set(True)
                self._release([job for job in self._jobs.values() if job.run != order.run])
            case "prepare":
                self._release([job for job in self._jobs.values() if job.run != order.run])
                job = Job(order, self._settings.checkpoints(order.run), self._under_data_root, self._settings.site)
                self._jobs = self._jobs | {job.id: job}
                job.attach(reports)
            case "attach":
                for job in jobs:
                    job.attach(reports)
            case "release":
                self._release(jobs)
                if order.release.for_good:
                    folder = self._settings.checkpoints(order.run)
                    threading.Thread(target=_discard, args=(folder, jobs), daemon=True).start()
            case _:
                for job in jobs:
                    job.obey(order)

    def _release(self, jobs: list[Job]) -> None:
        self._jobs = {id: job for id, job in self._jobs.items() if job not in jobs}
        for job in jobs:
            job.release()

    def _links_for(self, key: str, view: int, sender: int, receiver: int) -> GrpcLinks | None:
        admitted = (job.views.admit(key, view, sender, receiver) for job in self._jobs.values())
        return next(filter(None, admitted), None)

    def _listen(self) -> str:
        """Start the server for the other workers if it is not running, and return the address that they should dial."""
        settings = self._settings
        if settings.listen and addresses.is_unix(settings.listen):
            self._start(settings.listen)
            return settings.advertise or settings.listen
        if settings.advertise:
            self._start(settings.listen or f"[::]:{addresses.split(settings.advertise, '--advertise')[1]}")
            return settings.advertise
        host, port = addresses.split(settings.listen, "--listen") if settings.listen else (None, 0)
        reachable = addresses.host_facing(settings.coordinator) if host in (None, *addresses.EVERY_INTERFACE) else host
        assert reachable is not None
        self._start(join_address(host or reachable, port))
        return join_address(reachable, self._port)

    def _start(self, address: str) -> None:
        if self._server is None:
            self._server, self._port = listen(address, bulk=True)
            self._peers.add_to(self._server)
            self._health = Health(self._server, healthy=False)
            self._server.start()

    def _under_data_root(self, path: Path) -> Path:
        root = self._settings.data_root.resolve()
        found = (root / path).resolve()
        if not found.is_relative_to(root):
            raise ValueError(f"{path} is outside this worker's data root, {root}; see `peermix worker --data-root`")
        return found

    def _note(self, trouble: str) -> None:
        if trouble != self._last_trouble:
            log.warning("waiting for the coordinator at %s: %s", self._settings.coordinator, trouble)
        self._last_trouble = trouble


def _discard(checkpoints: Path, jobs: list[Job]) -> None:
    for job in jobs:
        job.thread.join(PATIENCE_SECONDS)  # it may be writing one
    shutil.rmtree(checkpoints, ignore_errors=True)
