"""The coordinator's decisions at awkward moments, against workers that only answer its orders."""

import json
import time
from contextlib import suppress
from types import SimpleNamespace

import pytest

from peermix.amendment import Changes
from peermix.engine.engine import Engine
from peermix.engine.horizon import Horizon
from peermix.engine.links import Parcel
from peermix.errors import PeermixError
from peermix.results.folder import SPEC, ResultFolder
from peermix.results.recorder import Recorder
from peermix.spec import Spec, parse
from peermix_coordinator import crew
from peermix_coordinator.changes import Changer, NotNow
from peermix_coordinator.conductor import Conductor
from peermix_coordinator.membership import Member
from peermix_coordinator.roster import Roster, Seat
from peermix_proto import peermix_pb2 as wire
from peermix_proto.mailbox import Mailbox
from peermix_proto.parcels import to_chunks
from peermix_worker.job import Job
from peermix_worker.site import Site

DOCUMENT = {"agents": 3, "rounds": 1000, "task": {"kind": "quadratic"}}
BLIP = {"view": 0, "rank": 1, "message": "blip"}


class World:
    """Three blocks in round 50. A worker that is asked to take another fails."""

    def __init__(self, folder):
        self.engine = Engine.alone(spec := parse(Spec, DOCUMENT))
        self.recorder = Recorder.queued(spec, ResultFolder(folder))
        self.recorder.begin(self.engine.spec, self.engine.facts, ["w0", "w1", "w2"])
        self.members, self.saved = [Member(f"w{rank}", "", (), "") for rank in range(3)], []
        probes = SimpleNamespace(settled=True, between=lambda *_: None)
        self.membership = SimpleNamespace(alive=lambda: [each for each in self.members if each.alive], probes=probes)
        self.roster = Roster(seats=[Seat.on(member, rank) for rank, member in enumerate(self.members)])
        self.crew = crew.Crew("run", self.roster, self.recorder, self.membership, crew.Losses())
        self.changer = Changer(self.crew, self.recorder, lambda: self.saved.append(self.roster.model_copy()))
        self.horizons = {seat.job: Horizon() for seat in self.roster.seats}
        for horizon in self.horizons.values():
            horizon.round = 50
        self.tick()

    def tick(self, count=1):
        for _ in range(count):
            self.crew.look_around()
            self.changer.advance()
            for member in self.membership.alive():
                with suppress(TimeoutError):
                    while True:
                        self._obey(member, member.orders.take(0))

    def lose(self, member):
        member.orders.close()
        self.crew.part_with(member)

    def _obey(self, member, order):
        if order.HasField("hold"):
            promise = wire.Promise(view=order.hold.view, round=self.horizons[order.job].promise())
            self.changer.promised(order.job, promise)
        elif order.commit.round:
            self.horizons[order.job].commit(order.commit.round, None)
        elif order.HasField("prepare"):
            self.crew.hear_failure(self.crew.seat_of(member, order.job), PeermixError("no data"))


@pytest.fixture
def world(tmp_path):
    world = World(tmp_path)
    yield world
    world.recorder.let_go()


def test_after_a_pause_of_the_coordinator_the_first_worker_back_does_not_end_the_others_time(world):
    for member in world.members:
        world.lose(member)
    world.tick()
    world.members.append(Member("w0", "", (world.roster.seats[0].job,), ""))
    world.tick(3)
    assert len(world.roster.present) == 3


def test_a_block_that_nobody_can_take_costs_one_commit_and_a_stop_still_works(world, monkeypatch):
    monkeypatch.setattr(crew, "TAKEOVER_SECONDS", 0)
    world.lose(world.members[2])
    world.tick(50)
    assert world.crew.hopeless
    assert len(world.saved) == 1
    world.changer.stopping = True
    world.tick(2)
    assert world.roster.last_round == 52


def test_only_a_link_that_never_worked_fails_the_run(world, monkeypatch):
    world.recorder.checkpointed(50, ["w0", "w1", "w2"])
    world.crew.hear_trouble(world.roster.seats[0], wire.Trouble(round=50, **BLIP))
    later = time.monotonic() + crew.RELINK_SECONDS
    monkeypatch.setattr(crew, "time", SimpleNamespace(monotonic=lambda: later + 1))
    world.crew.look_around()
    world.roster.first_round = 50
    with pytest.raises(PeermixError, match="blip"):
        world.crew.look_around()


def test_a_link_that_an_amendment_happens_to_mend_is_on_record(world):
    world.crew.hear_trouble(world.roster.seats[0], wire.Trouble(round=50, **BLIP))
    world.changer.request(parse(Changes, {"topology": "complete"}))
    world.tick(2)
    assert [fault["kind"] for fault in world.recorder.summary["faults"]] == ["link-lost"]


def test_losses_add_up_over_relaunches(world):
    conductor = Conductor("run", world.recorder, world.membership, save=None)
    with pytest.raises(PeermixError, match="times over"):
        for _ in range(crew.MOST_LOSSES + 1):
            conductor._take_up(world.roster)
            conductor._note_losses(world.roster.seats)


def test_an_amendment_is_stored_before_it_is_written_and_a_successor_writes_it(world, monkeypatch):
    def crash(spec):
        raise PeermixError("gone")

    answer, spec = world.changer.request(parse(Changes, {"topology": "star"})), world.recorder.folder.path / SPEC
    with monkeypatch.context() as patch, pytest.raises(PeermixError, match="gone"):
        patch.setattr(world.recorder, "amend", crash)
        world.tick(2)
    assert isinstance(answer.exception(0), NotNow)
    assert "star" not in spec.read_text()
    successor = crew.Crew("run", world.saved[-1], world.recorder, world.membership, crew.Losses())
    Changer(successor, world.recorder, save=None).recall_amendments()
    assert "star" in spec.read_text()


def test_a_successor_is_heard_though_its_predecessor_ran_ahead(world):
    reading, collator = next(world.engine.run(Horizon())).flattened(), world.crew.collator
    reading = {name: part[:, :1] if name.startswith("by_agent") else part for name, part in reading.items()}
    reading["by_trial/bytes_sent"] += 1

    def report(seat, round):
        for chunk in to_chunks(Parcel(round, "reading", reading)):
            collator.hear(seat, wire.Report(chunk=chunk))

    report(world.roster.seats[2], 70)
    collator.hand_over(rank=2, round=51)
    for seat in world.roster.seats:
        report(seat, 55)
    assert (world.recorder.recorded, world.recorder.summary["bytes_sent"]) == (55, 3)


def test_a_block_gives_only_its_own_models(world):
    collator, model = world.crew.collator, {f"{agent}/x": world.engine.agents.x[agent] for agent in range(3)}
    for label in ("agent", "average"):
        for chunk in to_chunks(Parcel(50, label, model)):
            collator.hear(world.roster.seats[1], wire.Report(chunk=chunk))
    assert (list(collator.states), collator.average) == (["1/x"], None)


def test_a_resumed_block_promises_no_round_before_its_checkpoint(tmp_path):
    order = wire.Order(prepare=wire.Assignment(spec=json.dumps(DOCUMENT), blocks=1, checkpoint=200))
    job = Job(order, tmp_path, locate=None, site=Site(None, [], tmp_path))
    job.thread.join(60)  # it finds no checkpoint, and so never reaches a round
    job.attach(reports := Mailbox(10))
    job.obey(wire.Order(commit=wire.Commit(round=201)))
    job.obey(wire.Order(hold=wire.Hold(view=1)))
    assert max(reports.take(60).promise.round for _ in range(2)) == 200
    job.release()
