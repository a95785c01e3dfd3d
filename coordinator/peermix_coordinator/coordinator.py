"""The run queue. Runs take their turns, and each gets all the workers that are there when it starts."""

import logging
import secrets
import sqlite3
import threading
from collections.abc import Iterable
from concurrent.futures import wait
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from peermix.amendment import Changes
from peermix.documents import read_document
from peermix.engine.horizon import Aborted
from peermix.errors import InputError, PeermixError
from peermix.logs import RunLog
from peermix.results.folder import CHECKPOINT, SPEC, SUMMARY, ResultFolder
from peermix.results.recorder import ONGOING, REQUEUED, RESUMABLE, Recorder, Summary
from peermix.spec import Spec, parse
from peermix_coordinator.authority import Authority, AuthoritySettings
from peermix_coordinator.changes import NotNow
from peermix_coordinator.conductor import Conductor, Left
from peermix_coordinator.membership import Member, Membership
from peermix_coordinator.registry import Registry
from peermix_coordinator.roster import Roster
from peermix_coordinator.store import Store
from peermix_proto import peermix_pb2_grpc
from peermix_proto.channels import listen
from peermix_proto.health import Health

log = logging.getLogger(__name__)

MOST_QUEUED = 1000
SHUTDOWN_SECONDS = 8
AMEND_SECONDS = 25


class UnknownRun(PeermixError):
    pass


class QueueFull(PeermixError):
    pass


@dataclass
class OngoingRun:
    id: str
    recorder: Recorder
    roster: Roster | None = None  # if it was under way when the last coordinator went
    conductor: Conductor | None = None


class Coordinator:
    def __init__(self, state: Path, address: str, tls: AuthoritySettings | None = None) -> None:
        """Only a private Unix socket goes without `tls`."""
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
        authority = Authority(state, tls) if tls else None
        registry = Registry(authority, self._store) if authority else None
        self.membership = Membership(registry, self._changed, self._current_run, self._over)
        self._server, self.port = listen(address, authority.as_host if authority else None)
        peermix_pb2_grpc.add_CoordinatorServicer_to_server(self.membership, self._server)
        Health(self._server, healthy=True)
        self._recover()
        self._thread = threading.Thread(target=self._work, name="run-queue", daemon=True)
        self._server.start()
        self._thread.start()

    def submit(self, spec: Spec, recorder: Recorder | None = None) -> str:
        """Queue a run. Its results go to the state folder, unless a recorder brings another."""
        id = secrets.token_hex(6)
        with self._changed:
            if recorder:
                self._elsewhere[id] = recorder.folder
            recorder = recorder or Recorder.queued(spec, self._folder(id))
            recorder.update(id=id)
            self._check_room()
            self._store.add(id, spec.as_document(), recorder.summary)
            self._enqueue(OngoingRun(id, recorder))
        return id

    def resume(self, id: str) -> None:
        """Queue a stopped or failed run again, to go on from its last complete checkpoint."""
        with self._changed:
            self._changed.wait_for(lambda: id not in self._ongoing or self.summary(id)["status"] in ONGOING, 10)
            summary = self.summary(id)
            if id in self._ongoing:
                return
            if summary["status"] not in RESUMABLE:
                raise NotNow(f"run {id} has {summary['status']}, so there is nothing to resume")
            self._check_room()
            recorder = self._reopen(summary)
            self._store.save(id, recorder.summary)
            self._enqueue(OngoingRun(id, recorder))

    def amend(self, id: str, changes: Changes) -> int:
        """Returns the round from which the changes hold."""
        status, run = self.summary(id)["status"], self._ongoing.get(id)
        if not run or not run.conductor or status != "running":
            raise NotNow(f"run {id} is {status}, and only a running one can be changed")
        answer = run.conductor.amend(changes)
        if not wait([answer], AMEND_SECONDS).done and answer.cancel():
            raise NotNow(f"the workers did not agree on a round within {AMEND_SECONDS} s; nothing has changed")
        return answer.result(AMEND_SECONDS)

    def agents_on(self, member: Member) -> list[int]:
        run = self._ongoing.get(self._current_run())
        return run.conductor.agents_on(member) if run and run.conductor else []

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

    def submitted(self, id: str) -> Any:
        """The spec as it was queued."""
        return self._store.spec(self.summary(id)["id"])

    def newest_agent_line(self, id: str) -> bytes | None:
        run = self._ongoing.get(id)
        return run.recorder.agent_log.newest() if run else None

    def close(self) -> None:
        """The run in progress trains on, and the next start takes it up, as it does the queue."""
        with self._changed:
            self._closing = True
            for run in self._ongoing.values():
                if run.conductor:
                    run.conductor.leave()
            self._changed.notify_all()
        self._thread.join(SHUTDOWN_SECONDS)
        self._server.stop(grace=None).wait(SHUTDOWN_SECONDS)
        self._store.close()
        self._state_lock.release()

    def _folder(self, id: str) -> ResultFolder:
        return self._elsewhere.get(id) or ResultFolder(self._state / "runs" / id)

    def _current_run(self) -> str:
        with self._changed:
            return next(iter(self._ongoing), "")

    def _over(self, ids: Iterable[str]) -> list[str]:
        """A run that is unknown here may be another coordinator's."""
        summaries = filter(None, map(self._store.summary, ids))
        return [summary["id"] for summary in summaries if summary["status"] not in ONGOING + RESUMABLE]

    def _check_room(self) -> None:
        if len(self._ongoing) >= MOST_QUEUED:
            raise QueueFull(f"{MOST_QUEUED} runs are queued already; wait for some, or stop them")

    def _enqueue(self, run: OngoingRun) -> None:
        self._ongoing[run.id] = run
        self._changed.notify_all()

    def _reopen(self, summary: Summary) -> Recorder:
        folder = self._folder(summary["id"])
        if (folder.path / CHECKPOINT).exists():
            return Recorder.reopened(folder, summary)
        if SUMMARY not in folder.files():  # it was cut short as it began
            folder.remove(*folder.files())
        return Recorder(folder, summary | REQUEUED)

    def _recover(self) -> None:
        stored = [summary for summary in self._store.summaries() if summary["status"] in ONGOING]
        for summary in sorted(stored, key=lambda summary: summary["status"] == "queued"):
            id, folder = summary["id"], self._folder(summary["id"])
            if SUMMARY in folder.files() and (ending := folder.read_json(SUMMARY))["status"] not in ONGOING + RESUMABLE:
                self._store.save(id, ending)
                continue
            roster = self._store.roster(id)
            self._ongoing[id] = OngoingRun(
                id, self._reopen(summary), Roster.model_validate_json(roster) if roster else None
            )
            if roster:
                self._ongoing[id].recorder.update(status="running")

    def _work(self) -> None:
        while True:
            with self._changed:
                if self._closing:
                    return
                run = next(iter(self._ongoing.values()), None)
                if run is None or not (run.roster or self.membership.alive()):
                    self._changed.wait(timeout=60)
                    continue
                conductor = run.conductor = Conductor(run.id, run.recorder, self.membership, partial(self._save, run))
            self._conduct(run, conductor)

    def _conduct(self, run: OngoingRun, conductor: Conductor) -> None:
        run_log = RunLog(log, run.id, lambda: run.recorder.summary.get("round", 0))
        run_log.info("taken up" if run.roster else "started")
        try:
            conductor.conduct(parse(Spec, self._document(run)), run.roster)
        except Left:
            run.recorder.let_go()
            return
        except Aborted:
            run.recorder.end("stopped")
        except Exception as error:
            if not isinstance(error, PeermixError):
                run_log.exception("hit an unexpected error")
            run.recorder.fail(error)
        run_log.info("%s", ": ".join(filter(None, map(run.recorder.summary.get, ("status", "error")))))
        with self._changed:
            self._retire(run)
            conductor.release(for_good=run.recorder.summary["status"] not in RESUMABLE)

    def _document(self, run: OngoingRun) -> Any:
        """Once a run has begun, its folder has the spec with all amendments."""
        if run.recorder.checkpoint.exists and run.id not in self._elsewhere:
            return read_document(str(run.recorder.folder.path / SPEC))[0]
        return self._store.spec(run.id)

    def _save(self, run: OngoingRun, roster: Roster) -> None:
        self._store.save(run.id, run.recorder.summary, roster.model_dump_json())

    def _retire(self, run: OngoingRun) -> None:
        try:
            self._store.save(run.id, run.recorder.summary)
        except sqlite3.Error:
            log.exception("could not save its ending", extra={"run": run.id})
        del self._ongoing[run.id]
        self._changed.notify_all()
