"""Changes a live run in two steps: every block promises not to pass its round, then all are told a later one."""

import json
import time
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass, field

from peermix.amendment import Changes
from peermix.errors import InputError, PeermixError, describe
from peermix.results.recorder import Recorder
from peermix.schedule import check_schedule
from peermix.spec import ResolvedSpec, parse
from peermix_coordinator.crew import Crew
from peermix_coordinator.reach import check_reach
from peermix_proto import peermix_pb2 as wire

PROMISE_SECONDS = 60
MOST_REQUESTS = 16


class NotNow(PeermixError):
    """The run is in no state to do what was asked."""


@dataclass
class Proposal:
    deadline: float
    promises: dict[str, int] = field(default_factory=dict)  # by job
    told: dict[str, object] = field(default_factory=dict)  # what each job has been sent a hold for


class Changer:
    """One change carries whatever is wanted at that moment: a stop, an amendment, and who is lost or back."""

    def __init__(self, crew: Crew, recorder: Recorder, save: Callable[[], None]) -> None:
        self._crew, self._roster, self._recorder, self._save = crew, crew.roster, recorder, save
        self._requests = deque[tuple[Changes, Future[int]]]()
        self._proposal: Proposal | None = None
        self._too_late = False
        self.stopping = False

    def request(self, changes: Changes) -> Future[int]:
        """May be called from any thread. The result is the round from which the changes hold."""
        if len(self._requests) >= MOST_REQUESTS:
            raise NotNow(f"{MOST_REQUESTS} amendments are waiting already")
        self._requests.append((changes, answer := Future[int]()))
        return answer

    def recall_amendments(self) -> None:
        """The last coordinator may have gone after it stored a commit, and before it wrote that commit's spec."""
        if spec := wire.Commit.FromString(self._roster.commit).spec:
            self._recorder.amend(parse(ResolvedSpec, json.loads(spec)))

    def refuse_requests(self, reason: str) -> None:
        while self._requests:
            if (answer := self._requests.popleft()[1]).set_running_or_notify_cancel():
                answer.set_exception(NotNow(reason))

    def promised(self, job: str, promise: wire.Promise) -> None:
        if self._proposal and promise.view == self._roster.view:
            self._proposal.promises[job] = promise.round

    def advance(self) -> None:
        crew, roster = self._crew, self._roster
        if self._too_late or roster.last_round:
            self.refuse_requests("the run is about to end")
        if self._proposal is None and self._is_wanted():
            roster.view += 1
            self._proposal = Proposal(time.monotonic() + PROMISE_SECONDS)
        if (proposal := self._proposal) is None:
            return
        lost, asked = [seat.rank for seat in crew.lost()], crew.active()
        for seat in asked:
            if seat.member and proposal.told.get(seat.job) != (seat.member, lost):
                proposal.told[seat.job] = seat.member, lost
                proposal.promises.pop(seat.job, None)
                crew.tell([seat], wire.Order(hold=wire.Hold(view=roster.view, lost=lost)))
        if asked and all(seat.job in proposal.promises for seat in asked):
            self._proposal = None
            self._decide(max(proposal.promises[seat.job] for seat in asked) + 1)
        elif time.monotonic() > proposal.deadline:
            proposal.deadline += PROMISE_SECONDS
            for seat in asked:
                if seat.member and seat.job not in proposal.promises:
                    seat.member.orders.close()

    def _is_wanted(self) -> bool:
        crew = self._crew
        if crew.lost() or self._too_late:
            return bool(crew.lost())
        stop = self.stopping and not self._roster.last_round
        return bool(stop or self._requests or crew.needs_regrouping())

    def _decide(self, round: int) -> None:
        crew, roster, rounds = self._crew, self._roster, self._recorder.spec.rounds
        crew.write_off_lost()
        commit, amendment = wire.Commit(view=roster.view), None
        if round > (roster.last_round or rounds) or (crew.hopeless and round == rounds):
            commit.give_up = self._too_late = True
            crew.stop_recruiting()
        elif round == rounds and not crew.can_be_whole and not self.stopping:
            crew.wait_for_all()  # as the blocks do before their last round
            self.refuse_requests("the run is about to end")
        else:
            commit.round, commit.last = round, self.stopping and not roster.last_round
            roster.last_round = round if commit.last else roster.last_round
            amendment = self._next_amendment(round)
        if amendment:
            self._enact(commit, *amendment)
        else:
            self._commit(commit)

    def _next_amendment(self, round: int) -> tuple[ResolvedSpec, Future[int]] | None:
        """The amended spec, and who waits for it. A request that does not fit is answered here."""
        if not self._requests:
            return None
        changes, answer = self._requests.popleft()
        if not answer.set_running_or_notify_cancel():
            return None
        try:
            self._crew.check_consent(amended := _amended(self._recorder.spec, changes, round))
            check_reach(amended, self._roster, since=round)
        except PeermixError as error:
            answer.set_exception(error if isinstance(error, InputError) else NotNow(error))
            return None
        return amended, answer

    def _enact(self, commit: wire.Commit, amended: ResolvedSpec, answer: Future[int]) -> None:
        """The stored commit comes first, since a coordinator that takes over goes by it."""
        try:
            self._commit(commit, amended)
            self._recorder.amend(amended)
        except Exception as error:
            answer.set_exception(NotNow(f"the run has failed: {describe(error)}"))
            raise
        answer.set_result(commit.round)

    def _commit(self, commit: wire.Commit, amended: ResolvedSpec | None = None) -> None:
        if commit.round:
            if self._crew.regroup(commit) or amended:
                commit.spec = json.dumps((amended or self._recorder.spec).as_document())
            self._roster.commit = commit.SerializeToString()
        self._save()
        self._crew.tell(self._roster.present, wire.Order(commit=commit))


def _amended(spec: ResolvedSpec, changes: Changes, round: int) -> ResolvedSpec:
    document = spec.as_document()
    by_round = {amendment["round"]: amendment for amendment in document["amendments"]}
    by_round[round] = by_round.get(round, {"round": round}) | changes.model_dump(mode="json", exclude_none=True)
    amended = parse(ResolvedSpec, document | {"amendments": [by_round[each] for each in sorted(by_round)]})
    for era in amended.eras():
        if not era.topology.reads_files:  # only workers read files
            check_schedule(era)
    return amended
