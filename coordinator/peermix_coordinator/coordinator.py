"""The run queue. Runs take their turns, and each gets all the workers that are there when it starts."""

import logging
import secrets
import sqlite3
import threading
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock, Timeout

from peermix.engine.horizon import Aborted
from peermix.errors import InputError, PeermixError
from peermix.results.folder import ResultFolder
from peermix.results.recorder import ONGOING, Recorder, Summary
from peermix.spec import Spec, parse
from peermix_coordinator.conductor import Conductor
from peermix_coordinator.membership import Membership
from peermix_coordinator.store import Store
from peermix_proto import peermix_pb2_grpc
from peermix_proto.channels import listen
from peermix_proto.health import Health

log = logging.getLogger(__name__)

MOST_QUEUED = 1000
SHUTDOWN_SECONDS = 8


class UnknownRun(PeermixError):
    pass


class QueueFull(PeermixError):
    pass


@dataclass
class OngoingRun:
    id: str
    recorder: Recorder
    conductor: Conductor | None = None


class Coordinator:
    def __init__(self, state: Path, address: str, join_token: str) -> None:
        self._state = state
        self._state_lock = FileLock(state / "lock", thread_local=False)
        try:
            self._state_lock.acquire(timeout=0)
        except Timeout:
            raise InputError(f"{state} is in use by another coordinator") from None
        self._store = Store(state / "coordinator.sqlite")
        self._changed = threading.Condition()
        self._ongoing: dict[str, OngoingRun] = {}
        self._elsewhere: dict[str, ResultFolder] = {}
        self._closing = False
        self.membership = Membership(join_token, self._changed)
        self._server, self.port = listen(address)
        peermix_pb2_grpc.add_CoordinatorServicer_to_server(self.membership, self._server)
        Health(self._server, healthy=True)
        self._recover()
        self._thread = threading.Thread(target=self._work, name="run-queue", daemon=True)
        self._server.start()
        self._thread.start()

    def submit(self, spec: Spec, folder: ResultFolder | None = None) -> str:
        """Queue a run. Its results go to the state folder, unless another is given."""
        id = secrets.token_hex(6)
        with self._changed:
            if len(self._ongoing) >= MOST_QUEUED:
                raise QueueFull(f"{MOST_QUEUED} runs are queued already; wait for some, or stop them")
            if folder:
                self._elsewhere[id] = folder
            recorder = Recorder.queued(spec, self._folder(id), id=id)
            self._store.add(id, spec.as_document(), recorder.summary)
            self._ongoing[id] = OngoingRun(id, recorder)
            self._changed.notify_all()
        return id

    def stop(self, id: str) -> None:
        with self._changed:
            if (run := self._ongoing.get(id)) is None:
                return
            if run.conductor:
                run.conductor.stop()
            else:
                run.recorder.end("stopped")
                self._retire(run)

    def abort(self, id: str) -> None:
        with self._changed:
            self.stop(id)
            if (run := self._ongoing.get(id)) and run.conductor:
                run.conductor.abort()

    def summary(self, id: str) -> Summary:
        run = self._ongoing.get(id)
        summary = run.recorder.summary if run else self._store.summary(id)
        if summary is None:
            raise UnknownRun(f"there is no run {id}")
        return summary

    def summaries(self) -> list[Summary]:
        """Newest first."""
        with self._changed:
            live = {id: run.recorder.summary for id, run in self._ongoing.items()}
        return [live.get(stored["id"], stored) for stored in reversed(self._store.summaries())]

    def folder(self, id: str) -> ResultFolder:
        return self._folder(self.summary(id)["id"])

    def close(self) -> None:
        """Ends the run in progress, keeping its metrics. Queued runs wait for the next start."""
        with self._changed:
            self._closing = True
            for run in self._ongoing.values():
                if run.conductor:
                    run.conductor.abort()
            self._changed.notify_all()
        self._thread.join(SHUTDOWN_SECONDS)
        self._server.stop(grace=None).wait(SHUTDOWN_SECONDS)
        self._store.close()
        self._state_lock.release()

    def _folder(self, id: str) -> ResultFolder:
        return self._elsewhere.get(id) or ResultFolder(self._state / "runs" / id)

    def _recover(self) -> None:
        for summary in self._store.summaries():
            if summary["status"] not in ONGOING:
                continue
            id, folder = summary["id"], self._folder(summary["id"])
            run = self._ongoing[id] = OngoingRun(id, Recorder.reopened(folder, summary))
            if folder.files():
                run.recorder.end("failed", "the coordinator died during this run")
                self._retire(run)

    def _work(self) -> None:
        while True:
            with self._changed:
                if self._closing:
                    return
                run, members = next(iter(self._ongoing.values()), None), self.membership.alive()
                if run is None or not members:
                    self._changed.wait(timeout=60)
                    continue
                conductor = run.conductor = Conductor(run.id, run.recorder, members[: run.recorder.summary["agents"]])
            self._conduct(run, conductor)

    def _conduct(self, run: OngoingRun, conductor: Conductor) -> None:
        log.info("run %s started", run.id)
        try:
            spec = parse(Spec, self._store.spec(run.id))
            conductor.conduct(spec, on_begin=lambda: self._store.save(run.id, run.recorder.summary))
        except Aborted:
            run.recorder.end("stopped")
        except Exception as error:
            if not isinstance(error, PeermixError):
                log.exception("run %s hit an unexpected error", run.id)
            run.recorder.fail(error)
        log.info("run %s %s", run.id, run.recorder.summary["status"])
        with self._changed:
            self._retire(run)

    def _retire(self, run: OngoingRun) -> None:
        try:
            self._store.save(run.id, run.recorder.summary)
        except sqlite3.Error:
            log.exception("could not save the ending of run %s", run.id)
        del self._ongoing[run.id]
