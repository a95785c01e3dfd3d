"""Agents that are slower than the rest."""

import threading
from types import SimpleNamespace

import numpy as np
import pytest
import torch

from peermix.engine import courier
from peermix.engine.links import Parcel
from peermix.placement import Block
from peermix.spec import Spec, parse
from tests import reference, specs
from tests.engines import QueueLinks, run

ODD_RING = {"topology": "ring", "algorithm": "adpsgd"}


def test_adpsgd_only_ever_averages_pairs():
    """With no steps, the agents' values stay mixtures of the first ones, in shares that are halves of halves."""
    task = {"kind": "quadratic", "x0": np.eye(7).tolist()}
    shares = run({"agents": 7, "rounds": 2, "task": task, "optimizer": {"lr": 0}} | ODD_RING).x.numpy()
    np.testing.assert_array_equal([shares.sum(0), shares.sum(1)], 1)
    assert (shares >= 0).all() and (shares.diagonal() < 1).all()
    np.testing.assert_array_equal(shares * 2**21 % 1, 0)


def test_adpsgd_applies_each_gradient_after_the_average_that_followed_it():
    task = {"kind": "quadratic", "a": [1, 1], "v": [0, 0], "x0": [8, 0]}
    spec = {"agents": 2, "rounds": 1, "task": task, "optimizer": {"lr": 0.125}, "slow": {1: 100}} | ODD_RING
    # Both take gradients, 16 at 8 and 8 at 4, and meet at 4. Agent 0 steps to 2, takes 4, meets 1 at 3, steps to 2.5,
    # and meets it again.
    assert run(spec).x.flatten().tolist() == [2.75, 2.75]


@pytest.mark.parametrize("workers", [1, 3, 7])
@pytest.mark.parametrize("topology", ["ring", "complete", "matchings"])
def test_adpsgd_reaches_consensus_on_the_mean_without_deadlock(workers, topology):
    spec = specs.quadratic(rounds=400, optimizer={"lr": 0}, algorithm="adpsgd", topology=topology, evaluate_every=4)
    x, start = run(spec, workers).x.numpy(), np.array(spec["task"]["x0"])
    assert x.std(0).max() < 0.05 * start.std(0).min()
    np.testing.assert_allclose(x.mean(0), start.mean(0), atol=1e-9 if workers == 1 else 2)


def test_a_slow_agent_takes_fewer_steps_and_the_simulation_repeats():
    spec = specs.digits(rounds=60, evaluate_every=60, slow={3: 10}, algorithm="adpsgd")
    outcome = run(spec)
    ticks = outcome.engines[0].memory["ticks"]
    assert ticks.sum() == 61 * 8
    assert ticks[3] == pytest.approx(np.delete(ticks, 3).mean() / 10, abs=1.5)
    assert outcome.rows[-1]["accuracy"] > 0.7
    assert torch.equal(outcome.x, run(spec).x)


def test_a_slow_agent_changes_no_bit_without_a_deadline():
    spec = specs.quadratic(rounds=10)
    assert torch.equal(run(spec | {"slow": {2: 3}}, 2).x, run(spec).x)


def test_a_slow_agent_that_misses_the_deadline_is_named_and_left_out():
    spec = specs.quadratic(rounds=6, slow={2: 1000}, round_deadline=1e-4, algorithm="gossip")
    outcome = run(spec)
    assert outcome.events == [{"round": 3, "kind": "straggler", "agent": 2}]
    assert torch.equal(outcome.x[2], run(spec | {"rounds": 2}).x[2])
    np.testing.assert_allclose(outcome.x.mean(0), np.mean(spec["task"]["x0"], 0))


def test_neighbours_go_on_without_a_stalled_worker_which_then_catches_up():
    moved_on = threading.Event()

    class Stalling(QueueLinks):
        def send(self, ranks, parcel, patience=None):
            if (self.rank, parcel.round, parcel.label) == (3, 5, "broadcast"):
                assert moved_on.wait(60)
            if (self.rank, parcel.round) == (2, 8):
                moved_on.set()
            super().send(ranks, parcel)

    spec = specs.quadratic(rounds=40, evaluate_every=40, topology="ring", algorithm=reference.ALGORITHMS[1])
    outcome = run(spec | {"round_deadline": 3}, 7, Stalling)
    assert outcome.events == [{"round": 5, "kind": "straggler", "agent": 3}]
    copies = [engine.memory["public"] for engine in outcome.engines]
    for agent, own in enumerate(copies):
        assert torch.equal(copies[agent - 1].replica(agent), own.own[0])


def test_a_worker_that_keeps_hearing_of_a_hold_up_passes_it_on(monkeypatch):
    """Worker 0 is held up, and says so every 0.9 s. Worker 2 waits 3 s for a word from worker 1, between them."""
    now, told = 0.0, []

    def receive(rank, patience):
        nonlocal now
        due = 0.9 * (now // 0.9 + 1) + 1e-9
        now = min(due, now + patience)
        if now == due:
            return Parcel(1, courier.WAITING) if now < 6 else Parcel(1, "broadcast", phase=phase.number)
        return None

    def send(ranks, parcel, patience):
        told.extend(now for rank in ranks if rank == 2)

    monkeypatch.setattr(courier, "time", SimpleNamespace(monotonic=lambda: now, perf_counter=lambda: now))
    links = SimpleNamespace(receive=receive, send=send, is_up=lambda rank: True)
    middle = courier.Courier(links, Block((0,), parse(Spec, specs.quadratic()).placement(3), rank=1), deadline=3)
    middle.begin(1, courier.TRAINING)
    (phase := middle.phase("broadcast")).send([0, 2])
    assert phase.receive(0).label == "broadcast"
    assert np.diff([*told, now]).max() == pytest.approx(1)
