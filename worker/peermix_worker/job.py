"""One worker's share of one run."""

import json
import logging
import threading
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from peermix.engine.engine import Engine
from peermix.engine.horizon import Aborted, Horizon
from peermix.engine.links import Parcel
from peermix.errors import InputError, PeermixError, describe
from peermix.placement import Block
from peermix.spec import Spec, parse
from peermix_proto.mailbox import Closed, Mailbox
from peermix_proto.parcels import to_chunks
from peermix_proto.peermix_pb2 import Assignment, Failure, Nothing, Order, Ready, Report
from peermix_worker.peers import PATIENCE_SECONDS, GrpcLinks, LinkError

log = logging.getLogger(__name__)

# Torch's generator belongs to the process, so a released job must be gone before the next one computes.
_computing = threading.Lock()


class Job:
    """Trains in its own thread, while the worker's thread passes it the coordinator's orders."""

    def __init__(self, run: str, assignment: Assignment, reports: Mailbox[Report], locate: Callable[[Path], Path]):
        self.run, self.links = run, GrpcLinks(assignment)
        self._assignment, self._reports, self._locate = assignment, reports, locate
        self._horizon, self._may_start, self._released = Horizon(), threading.Event(), False
        threading.Thread(target=self._work, name=f"run-{run}", daemon=True).start()

    def obey(self, order: Order) -> None:
        match order.WhichOneof("body"):
            case "start":
                self._public_keys = dict(order.start.public_keys)
                self._may_start.set()
            case "hold":
                self._report(Report(promise=self._horizon.promise()))
            case "end_at":
                self._horizon.end_at(order.end_at)
            case "release":
                self.release()

    def release(self) -> None:
        self._released = True
        self._horizon.abort()
        self._may_start.set()
        self.links.close()

    def _work(self) -> None:
        try:
            with _computing:
                self._train()
        except Exception as error:
            if self._released:
                return
            message = describe(error)
            log.error("run %s failed: %s", self.run, message, exc_info=not isinstance(error, PeermixError))
            failure = Failure(
                message=message, bad_input=isinstance(error, InputError), of_link=isinstance(error, LinkError)
            )
            with suppress(Closed, TimeoutError):
                self._report(Report(failure=failure))

    def _train(self) -> None:
        spec = parse(Spec, json.loads(self._assignment.spec), self._locate)
        block = Block((spec.seed,), spec.placement(len(self._assignment.members)), self._assignment.rank)
        engine = Engine(spec, block, self.links)
        self._report(Report(ready=Ready(facts=engine.facts.model_dump_json(), public_keys=engine.public_keys())))
        if not self._may_start.wait(PATIENCE_SECONDS):
            raise PeermixError(f"the run did not start within {PATIENCE_SECONDS} s")
        if self._released:
            raise Aborted
        engine.trust(self._public_keys)
        log.info("run %s: hosting agents %d to %d", self.run, block.agents[0], block.agents[-1])
        for reading in engine.run(self._horizon):
            self._deliver(Parcel(reading.round, "reading", reading.flattened()))
        for state in engine.final_states():
            self._deliver(Parcel(engine.agents.round, "agent", state))
        if average := engine.average_model():
            self._deliver(Parcel(engine.agents.round, "average", average))
        self._report(Report(done=Nothing()))

    def _deliver(self, parcel: Parcel) -> None:
        for chunk in to_chunks(parcel):
            self._report(Report(chunk=chunk))

    def _report(self, report: Report) -> None:
        report.run = self.run
        self._reports.put(report, PATIENCE_SECONDS)
