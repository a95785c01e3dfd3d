"""One block of one run, on this worker."""

import json
import logging
import threading
from collections.abc import Callable
from contextlib import closing, suppress
from pathlib import Path

from peermix.checkpoints import Checkpoints
from peermix.engine.engine import Engine
from peermix.engine.horizon import Aborted, Change, Horizon, Regrouping
from peermix.engine.links import NoLinks, Parcel
from peermix.errors import InputError, PeermixError, describe
from peermix.logs import RunLog
from peermix.placement import Block
from peermix.sites.fit import owned_data
from peermix.sites.permissions import keeps_state
from peermix.sites.survey import Agreement, Survey
from peermix.spec import Spec, parse
from peermix_proto import peermix_pb2 as wire
from peermix_proto.mailbox import Closed, Mailbox
from peermix_worker.backlog import Backlog
from peermix_worker.site import Site
from peermix_worker.streams import PATIENCE_SECONDS
from peermix_worker.views import Views

log = logging.getLogger(__name__)

URGENT_SECONDS = 30


class Job:
    """Trains in its own thread, with or without a coordinator. The worker's thread passes it the orders."""

    def __init__(self, order: wire.Order, checkpoints: Path, locate: Callable[[Path], Path], site: Site) -> None:
        self.run, self.id, self._assignment = order.run, order.job, order.prepare
        self._folder, self._locate, self._site = checkpoints, site.guarding(locate), site
        self.views, self._backlog, self._horizon = Views(order.prepare, self._troubled), Backlog(self.id), Horizon()
        self._reports: Mailbox[wire.Report] | None = None
        self._checkpoints: Checkpoints | None = None
        self._may_start, self._released = threading.Event(), False
        self._view = -1  # of the last commit
        self._agreed, self._agreement = threading.Event(), ""
        self._log = RunLog(log, self.run, lambda: self._horizon.round)
        self.thread = threading.Thread(target=self._work, name=f"run-{self.run}", daemon=True)
        self.thread.start()

    def attach(self, reports: Mailbox[wire.Report]) -> None:
        self._reports = reports
        self._backlog.attach(reports)
        for view, links in self.views.all().items():
            for rank, reason in list(links.down.items()):
                self._troubled(view, rank, reason)

    def obey(self, order: wire.Order) -> None:
        match order.WhichOneof("body"):
            case "hold":
                promise = wire.Promise(view=order.hold.view, round=self._horizon.promise())
                self.views.cut(order.hold.lost)
                self._say_now(wire.Report(promise=promise))
            case "commit":
                try:
                    self._commit(order.commit)
                except InputError as error:  # an amendment that the site refuses, or a plugin that this worker lacks
                    self._fail(error)
                    self._horizon.abort()
            case "agreement":
                self._agreement = order.agreement
                self._agreed.set()
            case "progress":
                self._backlog.forget_before(order.progress.recorded)
                if self._checkpoints:
                    self._checkpoints.settle(order.progress.settled, keep=order.progress.complete)

    def release(self) -> None:
        self._released = True
        self._horizon.abort()
        self._may_start.set()
        self._agreed.set()
        self._backlog.close()
        self.views.close()

    def _commit(self, commit: wire.Commit) -> None:
        """A coordinator that comes back repeats its last one."""
        if commit.view > self._view and commit.round:
            if not self._may_start.is_set():
                self._first, self._horizon.round = commit, commit.round - 1
            if self._may_start.is_set() or self._assignment.rejoining:
                self._horizon.commit(commit.round, self._change(commit))
            self._view = commit.view
            self._may_start.set()
            self.views.tidy()
        self._horizon.release(commit.give_up)

    def _change(self, commit: wire.Commit) -> Change:
        present = [rank for rank, member in enumerate(commit.members) if not member.absent]
        restarted = [rank for rank, member in enumerate(commit.members) if member.restarted]
        keys = dict(commit.public_keys)
        regrouping = Regrouping(self.views.links(commit.view), present, restarted, keys) if present else None
        return Change(commit.last, self._amended(commit.spec) if commit.spec else None, regrouping)

    def _amended(self, spec: str) -> Spec:
        """What the site judges is what will run: the first spec, with this one's amendments."""
        amended = parse(Spec, json.loads(self._assignment.spec)).replace(amendments=self._parse(spec).amendments)
        self._site.admit(amended, self._assignment.rank, self._assignment.blocks)
        return amended

    def _work(self) -> None:
        try:
            engine = self._prepare()
            with closing(Checkpoints(self._folder, engine, self._saved)) as self._checkpoints:
                self._restore(self._checkpoints)
                self._train(engine, self._checkpoints)
        except Exception as error:
            self._fail(error)

    def _fail(self, error: Exception) -> None:
        if not (self._released or isinstance(error, Aborted)):
            self._log.error("failed: %s", describe(error), exc_info=not isinstance(error, PeermixError))
            failure = wire.Failure(
                message=self._site.account_of(error, self._folder), bad_input=isinstance(error, InputError)
            )
            self._backlog.add(wire.Report(failure=failure))

    def _prepare(self) -> Engine:
        own = self._assignment
        self._site.admit(parse(Spec, json.loads(own.spec)), own.rank, own.blocks)  # before any path is looked at
        spec = self._site.bring_data(self._parse(own.spec), own.rank, self._confer)
        if spec.algorithm.asynchronous:  # every agent may have an offer and an answer on the way
            self.views.queued = 2 * spec.agents + 64
        elif spec.round_deadline:  # what cannot be queued is dropped
            self.views.queued = 8
        return Engine(spec, Block((spec.seed,), spec.placement(own.blocks), own.rank), NoLinks())

    def _confer(self, survey: Survey) -> Agreement:
        self._backlog.add(wire.Report(survey=survey.model_dump_json()), round=-1)
        if not self._agreed.wait(PATIENCE_SECONDS):
            raise PeermixError(f"the sites did not agree on their data within {PATIENCE_SECONDS} s")
        if self._released:
            raise Aborted
        return Agreement.model_validate_json(self._agreement)

    def _restore(self, checkpoints: Checkpoints) -> None:
        try:
            if self._assignment.checkpoint:
                checkpoints.restore(self._assignment.checkpoint)
        except InputError as unusable:  # it is missing, or a site's data has changed since
            if not self._assignment.rejoining:
                raise
            self._log.warning("going on without a checkpoint: %s", unusable)

    def _train(self, engine: Engine, checkpoints: Checkpoints) -> None:
        ready = wire.Ready(facts=engine.facts.model_dump_json(), public_keys=engine.public_keys())
        self._backlog.add(wire.Report(ready=ready), round=-1)
        if not self._may_start.wait(PATIENCE_SECONDS):
            raise PeermixError(f"the run did not start within {PATIENCE_SECONDS} s")
        if self._released:
            raise Aborted
        first, agents, rejoining = self._first, engine.block.agents, self._assignment.rejoining
        if rejoining:
            engine.count_on_from(first.seconds, first.members[engine.block.rank].bytes_sent)
        else:
            engine.courier.relink(self.views.links(first.view), range(len(first.members)))
            engine.trust(dict(first.public_keys))
        self._log.info("hosting agents %d to %d from round %d", agents[0], agents[-1], first.round)
        for reading in engine.run(self._horizon, checkpoints.after_round, join_at=first.round if rejoining else 0):
            if keeps_state(engine.spec):
                reading.by_agent.pop("sketch", None)  # of a small model, it is the model
            self._backlog.add_reading(Parcel(reading.round, "reading", reading.flattened()))
        done = wire.Done(cut_off=not engine.courier.is_whole)
        engine.courier.links.finish()
        checkpoints.wait()
        self._hand_over(engine)
        self._backlog.add(wire.Report(done=done))

    def _hand_over(self, engine: Engine) -> None:
        private, placement = keeps_state(engine.spec), engine.block.placement
        if owned_data(engine.spec):
            self._log.info("saved the site's own model as %s", self._site.keep_model(self.run, engine))
        for state in () if private else engine.final_states():
            self._backlog.add(Parcel(engine.agents.round, "agent", state))
        if private and placement.honest_on(engine.courier.present) < 2:
            self._log.warning("no average leaves the site: without the other sites, it would be one site's own model")
        elif average := engine.average_model():
            self._backlog.add(Parcel(engine.agents.round, "average", average))

    def _parse(self, spec: str) -> Spec:
        return parse(Spec, json.loads(spec), self._locate)

    def _saved(self, round: int, written: bool) -> None:
        self._backlog.add(wire.Report(saved=wire.Saved(round=round, written=written)), round)

    def _troubled(self, view: int, rank: int, reason: str) -> None:
        self._log.warning("lost the link to block %d: %s", rank, reason)
        self._say_now(
            wire.Report(trouble=wire.Trouble(view=view, rank=rank, round=self._horizon.round, message=reason))
        )

    def _say_now(self, report: wire.Report) -> None:
        """For what is of use only to a coordinator that is there."""
        report.job = self.id
        if self._reports and not self._released:
            with suppress(Closed, TimeoutError):
                self._reports.put(report, URGENT_SECONDS)
