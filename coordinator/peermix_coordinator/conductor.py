"""Takes one run from placement to results. It is off the rounds' path: workers pace each other."""

import threading
import time
from collections.abc import Callable
from concurrent.futures import Future

import numpy as np

from peermix.amendment import Changes
from peermix.engine.horizon import Aborted
from peermix.errors import InputError, PeermixError
from peermix.results.recorder import Recorder
from peermix.sites.fit import owned_data
from peermix.spec import ResolvedSpec, Spec
from peermix.topologies.graph import name_agents
from peermix_coordinator.casting import Understaffed, cast
from peermix_coordinator.changes import Changer, NotNow
from peermix_coordinator.crew import RETURN_SECONDS, TAKEOVER_SECONDS, Crew, Losses
from peermix_coordinator.membership import Member, Membership
from peermix_coordinator.reach import probe_and_check
from peermix_coordinator.roster import Roster, Seat
from peermix_proto import peermix_pb2 as wire
from peermix_proto.mailbox import Mailbox

REPORTS_QUEUED = 64
TICK_SECONDS = 0.02
PROGRESS_SECONDS = 0.1
PREPARE_SECONDS = 3600
DESERTED_SECONDS = 600


class Left(Exception):
    """The coordinator is shutting down. The workers train on, for the next one."""


class Conductor:
    def __init__(self, run: str, recorder: Recorder, membership: Membership, save: Callable[[Roster], None]) -> None:
        self._run, self._recorder, self._membership, self._save = run, recorder, membership, save
        self._inbox = Mailbox[tuple[Member, wire.Report | None]](REPORTS_QUEUED)
        self._stopping = threading.Event()
        self._interruption: type[Exception] | None = None
        self._training = False
        self._losses = Losses()  # outlasts a relaunch
        self._take_up(Roster())

    def stop(self) -> None:
        """End at a round that all workers can agree on, with an evaluation, the models and a checkpoint."""
        self._stopping.set()

    def abort(self) -> None:
        """End now, with the metrics alone."""
        self._interruption = Aborted

    def leave(self) -> None:
        self._interruption = self._interruption or Left

    def amend(self, changes: Changes) -> Future[int]:
        if not self._training:
            raise NotNow("the run is not training yet")
        return self._changer.request(changes)

    def agents_on(self, member: Member) -> list[int]:
        crew = self._crew
        seats = [seat for seat in crew.roster.present if seat.member is member and self._training]
        return [agent for seat in seats for agent in crew.agents_of(seat.rank)]

    def conduct(self, spec: Spec, roster: Roster | None) -> None:
        """With a `roster`, the run is under way already."""
        self._membership.inbox, self._spec = self._inbox, spec
        try:
            if roster:
                self._take_up(roster)
                self._recorder.take_over(ResolvedSpec.model_construct(**dict(spec)))
                self._changer.recall_amendments()
            else:
                self._launch(spec)
            self._train()
        finally:
            self._inbox.close()
            self._changer.refuse_requests("the run has ended")
        collator = self._crew.collator
        if shortfall := self._shortfall():
            corrupt = self._recorder.spec.in_round(self._recorder.spec.rounds).placement(workers=1).corrupt
            hosted = {agent for seat in self._crew.roster.present for agent in self._crew.agents_of(seat.rank)}
            self._recorder.update(covers=sorted(hosted.difference(corrupt)))
        self._recorder.complete(collator.states, collator.average, shortfall)
        collator.states, collator.average = {}, None  # or an idle coordinator would keep the models in memory

    def release(self, for_good: bool = False) -> None:
        progress = wire.Order(run=self._run, progress=self._crew.collator.progress)
        for member in self._membership.alive():
            member.tell(progress)
            member.tell(wire.Order(run=self._run, release=wire.Release(for_good=for_good)))

    def _take_up(self, roster: Roster) -> None:
        self._crew = Crew(self._run, roster, self._recorder, self._membership, self._losses)
        self._changer = Changer(self._crew, self._recorder, lambda: self._save(roster))

    def _launch(self, spec: Spec) -> None:
        """Start all blocks, from the last complete checkpoint if there is one."""
        recorder = self._recorder
        self._take_up(roster := Roster(seats=self._cast(spec)))
        self.release()
        for seat in roster.seats:
            self._crew.prepare(seat, spec)
        deadline = time.monotonic() + PREPARE_SECONDS
        while not self._crew.all_ready:
            self._take_reports()
            if self._stopping.is_set():
                raise Aborted
            if lost := self._crew.lost():
                raise PeermixError(f"worker {lost[0].name} was lost before the first round")
            if time.monotonic() > deadline:
                raise PeermixError(f"the workers did not load the data within {PREPARE_SECONDS} s")
        assert roster.facts is not None
        probe_and_check(resolved := spec.resolve(roster.facts), roster, self._membership.probes)
        names = [seat.name for seat in roster.seats]
        recorder.update(**({"sites": names} if owned_data(spec) else {}))
        recorder.begin(resolved, roster.facts, names)
        self._crew.introduce(commit := wire.Commit(round=recorder.checkpoint.round + 1), roster.seats)
        roster.commit, roster.first_round = commit.SerializeToString(), commit.round
        self._save(roster)
        self._crew.tell(roster.seats, wire.Order(commit=commit))

    def _cast(self, spec: Spec) -> list[Seat]:
        """Workers that are on their way get a moment. Once sites have their agents, they keep them."""
        checkpoint, deadline = self._recorder.checkpoint, time.monotonic() + RETURN_SECONDS
        former = checkpoint.workers if checkpoint.round or owned_data(spec) else ()
        while True:
            try:
                return cast(spec, self._membership.alive(), former)
            except Understaffed:
                if time.monotonic() > deadline:
                    raise
            self._take_reports()
            if self._stopping.is_set():
                raise Aborted

    def _train(self) -> None:
        self._training, told, told_at = True, wire.Progress(), 0.0
        while any(seat.rank not in self._crew.collator.done for seat in self._crew.roster.present):
            self._take_reports()
            self._crew.look_around()
            self._changer.stopping = self._stopping.is_set()
            self._changer.advance()
            if not self._crew.active():
                self._bear_desertion()
            if time.monotonic() - told_at > PROGRESS_SECONDS and (progress := self._crew.collator.progress) != told:
                told, told_at = progress, time.monotonic()
                self._crew.tell(self._crew.roster.present, wire.Order(progress=progress))
        self._crew.collator.flush()

    def _bear_desertion(self) -> None:
        """No block is left. They may only be out of reach; if their workers come back empty, all go back."""
        seats, names = self._crew.roster.present, {member.name for member in self._crew.candidates()}
        away = min(seat.seconds_away for seat in seats)
        self._changer.refuse_requests("the run has lost all its workers")
        if self._stopping.is_set():
            raise Aborted
        others_may = names and away > TAKEOVER_SECONDS and not owned_data(self._spec)
        if names.issuperset(seat.name for seat in self._crew.roster.seats) or others_may:
            self._crew.look_around()  # one that has only just come may still have its job
            if not self._crew.active():
                self._note_losses(seats)
                self._training = False
                self._launch(self._recorder.spec)
                self._training = True
        elif away > DESERTED_SECONDS:
            self._note_losses(seats)
            raise PeermixError(f"all workers were lost, and none came back within {DESERTED_SECONDS} s")

    def _note_losses(self, seats: list[Seat]) -> None:
        for seat in seats:
            self._crew.note_loss(seat)

    def _take_reports(self) -> None:
        """For one tick."""
        until = time.monotonic() + TICK_SECONDS
        while (patience := until - time.monotonic()) > 0:
            if self._interruption:
                raise self._interruption
            try:
                member, report = self._inbox.take(patience)
            except TimeoutError:
                return
            if report is None:
                self._crew.part_with(member)
            elif seat := self._crew.seat_of(member, report.job):
                self._hear(seat, report)

    def _hear(self, seat: Seat, report: wire.Report) -> None:
        match report.WhichOneof("body"):
            case "survey":
                self._crew.hear_survey(seat, report.survey, self._spec)
            case "ready":
                self._crew.hear_ready(seat, report.ready)
            case "promise":
                self._changer.promised(seat.job, report.promise)
            case "trouble":
                self._crew.hear_trouble(seat, report.trouble)
            case "failure":
                kind = InputError if report.failure.bad_input else PeermixError
                self._crew.hear_failure(seat, kind(f"{report.failure.message} (on worker {seat.name})"))
            case _:
                self._crew.collator.hear(seat, report)

    def _shortfall(self) -> str | None:
        crew = self._crew
        if absent := [seat for seat in crew.roster.seats if seat.absent]:
            agents = name_agents(np.array([agent for seat in absent for agent in crew.agents_of(seat.rank)]))
            return f"the run ended without {agents}, lost with worker {', '.join(seat.name for seat in absent)}"
        if cut_off := [crew.roster.seats[rank].name for rank, done in crew.collator.done.items() if done.cut_off]:
            return f"the run ended partitioned: worker {', '.join(sorted(cut_off))} could not reach all the others"
        return None
