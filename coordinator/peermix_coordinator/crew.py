"""Keeps a worker in every seat of a run: notices who is lost, takes back who was only away, and recruits."""

import json
import logging
import time
from collections import Counter
from collections.abc import Iterable, Mapping

import numpy as np

from peermix.errors import InputError, PeermixError
from peermix.results.recorder import Recorder
from peermix.sites.agreement import agree
from peermix.sites.fit import owned_data
from peermix.sites.permissions import refusal
from peermix.sites.survey import Survey
from peermix.spec import Spec
from peermix.tasks.base import Facts
from peermix_coordinator.casting import hosts_for
from peermix_coordinator.collator import Collator
from peermix_coordinator.membership import Member, Membership
from peermix_coordinator.reach import can_take, pass_on
from peermix_coordinator.roster import Roster, Seat
from peermix_proto import peermix_pb2 as wire

log = logging.getLogger(__name__)

RETURN_SECONDS = 15  # for a worker to find a restarted coordinator
TAKEOVER_SECONDS = 30  # until a busy worker is given a lost one's block as well
RELINK_SECONDS = 2  # after a link breaks, for the news of what broke it
MOST_LOSSES = 10  # of one block, between two checkpoints

Losses = Counter[tuple[int, int]]  # by rank and checkpoint


class Crew:
    def __init__(self, run: str, roster: Roster, recorder: Recorder, membership: Membership, losses: Losses) -> None:
        self._run, self.roster, self._recorder, self._membership = run, roster, recorder, membership
        self.collator = Collator(recorder, roster)
        self._lost: set[str] = set()  # jobs whose worker has gone
        self._recruits: dict[int, Seat] = {}  # by rank
        self._ready: dict[str, wire.Ready] = {}  # by job
        self._surveys: dict[int, Survey] = {}  # by rank
        self._unfit: set[Member] = set()
        self._met: set[Member] = set()
        self._troubles: dict[tuple[int, int], tuple[float, wire.Trouble]] = {}
        self._losses = losses
        self._recruiting, self._all_or_none, self._changed = True, False, False

    def tell(self, seats: Iterable[Seat], order: wire.Order) -> None:
        for seat in seats:
            seat.tell(self._run, order)

    def prepare(self, seat: Seat, spec: Spec, rejoining: bool = False) -> None:
        assignment = wire.Assignment(
            spec=json.dumps(spec.as_document()),
            rank=seat.rank,
            blocks=len(self.roster.seats),
            key=self.roster.key,
            view=self.roster.view,
            checkpoint=self._recorder.checkpoint.round,
            rejoining=rejoining,
        )
        self.tell([seat], wire.Order(prepare=assignment))

    def seat_of(self, member: Member, job: str) -> Seat | None:
        seats = (*self.roster.present, *self._recruits.values())
        return next((seat for seat in seats if seat.job == job and seat.member is member), None)

    def lost(self) -> list[Seat]:
        """Those that the others have yet to be told of."""
        return [seat for seat in self._unfinished() if seat.job in self._lost or seat.seconds_away > RETURN_SECONDS]

    def active(self) -> list[Seat]:
        """Those that must agree to a change."""
        lost = {seat.job for seat in self.lost()}
        return [
            seat for seat in self.roster.present if seat.job not in lost and (seat.member or seat in self._unfinished())
        ]

    @property
    def all_ready(self) -> bool:
        return all(seat.job in self._ready for seat in self.roster.seats)

    @property
    def can_be_whole(self) -> bool:
        return len(self.roster.present) + len(self._ready_recruits()) == len(self.roster.seats)

    @property
    def hopeless(self) -> bool:
        """A block is missing, and no worker can take it."""
        if self.can_be_whole or self._recruits:
            return False
        if owned_data(self._recorder.spec):  # a site that is away may yet come back
            awaited = {seat.name for seat in self.roster.seats if seat.absent}
            return any(member.name in awaited for member in self._unfit if member.alive)
        return self._unfit.issuperset(self.candidates())

    def candidates(self) -> list[Member]:
        """The workers that could take some block of this run."""
        spec, members = self._recorder.spec, self._membership.alive()
        if owned_data(spec):
            return [each for each in members if each.site and each.name in {seat.name for seat in self.roster.seats}]
        return hosts_for(spec, members)

    def check_consent(self, spec: Spec) -> None:
        """A site that was sent an amendment that it does not allow would end the run."""
        for seat in (*self.roster.seats, *self._recruits.values()):
            if seat.allowed is not None and (reason := refusal(spec, seat.rank, len(self.roster.seats), seat.allowed)):
                log.warning("the site refuses an amendment: %s", reason, extra=self._about(seat))
                raise InputError(f"site {seat.name} refuses this change, and the run goes on without it: {reason}")

    def needs_regrouping(self) -> bool:
        if self._all_or_none:
            return self.can_be_whole or self.hopeless
        spec = self._recorder.spec
        # Only the last round waits for a missing block, so only it needs to be told that none will come.
        ending = self._recruiting and self._recorder.recorded + spec.sample_every >= spec.rounds
        return bool(self._ready_recruits() or self._lasting_troubles() or (ending and self.hopeless))

    def wait_for_all(self) -> None:
        self._all_or_none = True

    def stop_recruiting(self) -> None:
        self._recruiting = False
        self.tell(self._recruits.values(), wire.Order(release=wire.Release()))
        self._recruits.clear()

    def part_with(self, member: Member) -> None:
        self._recruits = {rank: seat for rank, seat in self._recruits.items() if seat.member is not member}
        for seat in self.roster.present:
            if seat.member is member:
                seat.member = None
                self._lost.add(seat.job)

    def hear_survey(self, seat: Seat, survey: str, spec: Spec) -> None:
        """A site that comes back gets the agreement that the run began with."""
        roster, data, told = self.roster, owned_data(spec), [seat]
        if data and roster.agreement is None:
            self._surveys[seat.rank] = Survey.model_validate_json(survey)
            if len(self._surveys) == len(told := roster.seats):
                roster.agreement = agree({each.name: self._surveys[each.rank] for each in told}, data)
        if roster.agreement:
            self.tell(told, wire.Order(agreement=roster.agreement.model_dump_json()))

    def hear_ready(self, seat: Seat, ready: wire.Ready) -> None:
        facts, first = Facts.model_validate_json(ready.facts), self.roster.seats[0]
        self.roster.facts = self.roster.facts or facts
        if facts != self.roster.facts:
            other = next((each.name for each in self.roster.seats if each.job in self._ready), first.name)
            same_code = facts.plugins == self.roster.facts.plugins
            problem = "read different data" if same_code else "have different versions of a plugin"
            self.hear_failure(seat, InputError(f"workers {other} and {seat.name} {problem}"))
        else:
            self._ready[seat.job] = ready

    def hear_failure(self, seat: Seat, error: PeermixError) -> None:
        """A recruit that fails is passed over. Any other failure is the run's."""
        if self._recruits.get(seat.rank) is not seat or seat.member is None:
            raise error
        log.warning("cannot take block %d: %s", seat.rank, error, extra=self._about(seat))
        self.tell([self._recruits.pop(seat.rank)], wire.Order(release=wire.Release()))
        self._unfit.add(seat.member)

    def hear_trouble(self, seat: Seat, trouble: wire.Trouble) -> None:
        if trouble.view == self.roster.linked and trouble.rank < len(self.roster.seats):
            self._troubles.setdefault((seat.rank, trouble.rank), (time.monotonic(), trouble))
            pass_on(self._run, self.roster, seat, trouble, self._membership.probes)

    def look_around(self) -> None:
        members = self._membership.alive()
        for member in set(members) - self._met:
            self._meet(member)
        self._met = set(members)
        for rank, trouble in self._lasting_troubles():
            if trouble.view == 0 and trouble.round <= self.roster.first_round:  # it never worked
                raise PeermixError(f"{self._describe(trouble)} (on worker {self.roster.seats[rank].name})")
        for seat in self.roster.seats:
            if seat.absent and self._recruiting and seat.rank not in self._recruits:
                self._recruit(seat, [member for member in self.candidates() if member not in self._unfit])

    def write_off_lost(self) -> None:
        for seat in self.lost():
            seat.absent = self._changed = True
            self.note_loss(seat)
        self.collator.flush()

    def note_loss(self, seat: Seat) -> None:
        self._recorder.event("worker-lost", worker=seat.name, agents=self.agents_of(seat.rank))
        self._losses[loss := (seat.rank, self._recorder.checkpoint.round)] += 1
        if self._losses[loss] > MOST_LOSSES:
            raise PeermixError(f"block {seat.rank} lost its worker {MOST_LOSSES} times over, last {seat.name}")

    def regroup(self, commit: wire.Commit) -> bool:
        """Seat the recruits that are ready, and have all links made anew if anything is amiss."""
        roster, recruits = self.roster, self._ready_recruits()
        if not (self._changed or recruits or self._troubles):
            return False
        for rank, trouble in self._lasting_troubles(seconds=0):
            self._recorder.event(
                "link-lost", trouble.round, worker=roster.seats[rank].name, cause=self._describe(trouble)
            )
        for seat in recruits:
            seat.first_round, seat.bytes_sent = commit.round, roster.seats[seat.rank].bytes_sent
            seat.bytes_before, roster.seats[seat.rank] = seat.bytes_sent, self._recruits.pop(seat.rank)
            self.collator.hand_over(seat.rank, commit.round)
            self._recorder.event("worker-joined", commit.round, worker=seat.name, agents=self.agents_of(seat.rank))
        self.introduce(commit, recruits, restarted=True)
        self._troubles.clear()
        self._changed = self._all_or_none = False
        return True

    def introduce(self, commit: wire.Commit, newcomers: list[Seat], restarted: bool = False) -> None:
        roster = self.roster
        for seat in newcomers:
            roster.public_keys |= self._own_keys(seat.rank, self._ready.pop(seat.job).public_keys)
        roster.linked, commit.seconds = commit.view, self._recorder.summary.get("seconds", 0)
        commit.members.extend(roster.members([seat.rank for seat in newcomers if restarted]))
        commit.public_keys.update(roster.public_keys)

    def agents_of(self, rank: int) -> list[int]:
        spec = self._recorder.spec
        placement = spec.in_round(spec.rounds).placement(len(self.roster.seats))
        return [*placement.hosted_by(rank), *placement.added_to(rank)]

    def _about(self, seat: Seat) -> dict[str, object]:
        return {"run": self._run, "worker": seat.name, "round": self._recorder.recorded}

    def _own_keys(self, rank: int, keys: Mapping[int, bytes]) -> dict[int, bytes]:
        """Nobody vouches for another's agent."""
        ranks = self._recorder.spec.placement(len(self.roster.seats)).ranks_of(np.array(list(keys), dtype=np.int64))
        return {agent: keys[agent] for agent, host in zip(keys, ranks, strict=True) if host == rank}

    def _unfinished(self) -> list[Seat]:
        return [seat for seat in self.roster.present if seat.rank not in self.collator.done]

    def _ready_recruits(self) -> list[Seat]:
        return [seat for seat in self._recruits.values() if seat.job in self._ready and self._membership.probes.settled]

    def _lasting_troubles(self, seconds: float = RELINK_SECONDS) -> list[tuple[int, wire.Trouble]]:
        """Broken links between workers that are both still here."""
        seats, before = self.roster.seats, time.monotonic() - seconds
        lasting = ((ends, trouble) for ends, (since, trouble) in self._troubles.items() if since < before)
        return [(ends[0], trouble) for ends, trouble in lasting if all(seats[end].member for end in ends)]

    def _describe(self, trouble: wire.Trouble) -> str:
        other = self.roster.seats[trouble.rank]
        return f"lost the link to worker {other.name} at {other.address}: {trouble.message}"

    def _meet(self, member: Member) -> None:
        """A worker's jobs go on if their seats are still theirs."""
        claimed = set(member.jobs)
        if claimed.intersection(seat.job for seat in self.roster.present) and not self.active():
            self._lost.clear()  # the coordinator itself was out of reach, so the others get time to find it too
            for seat in self.roster.present:
                seat.member = None
        for seat in self.roster.present:
            if seat.job in claimed and seat.key == member.key and seat.member is not member:
                seat.member, seat.address = member, member.address
                self._lost.discard(seat.job)
                self.collator.start_anew(seat.rank)
                self.tell([seat], wire.Order(attach=wire.Nothing()))
                self.tell([seat], wire.Order(commit=wire.Commit.FromString(self.roster.commit)))
            elif seat.name == member.name and seat.member is None:
                self._lost.add(seat.job)
        for job in claimed - {seat.job for seat in self.roster.present}:
            member.tell(wire.Order(run=self._run, job=job, release=wire.Release()))

    def _recruit(self, seat: Seat, members: list[Member]) -> None:
        members = [each for each in members if can_take(each, seat, self.roster)]
        if owned_data(self._recorder.spec):
            members = [each for each in members if each.name == seat.name]
        load = Counter(each.name for each in (*self.roster.present, *self._recruits.values()))
        awaited = {each.name for each in self.roster.seats if each.absent}
        free = [each for each in members if not load[each.name] and each.name not in awaited]
        willing = [each for each in members if each.name == seat.name] or free
        if willing := willing or members * (seat.seconds_away > TAKEOVER_SECONDS):
            self._recruits[seat.rank] = recruit = Seat.on(min(willing, key=lambda each: load[each.name]), seat.rank)
            self.prepare(recruit, self._recorder.spec, rejoining=True)
