"""A seeded simulation of faults: real engines, over links that lose, delay and repeat parcels, with restarts."""

import random
from concurrent.futures import ThreadPoolExecutor
from copy import deepcopy
from dataclasses import dataclass, field
from queue import Queue

import torch

from peermix.engine.engine import Engine
from peermix.engine.horizon import Change, Horizon, Regrouping
from peermix.engine.readings import combine
from peermix.placement import Block
from peermix.spec import Spec, parse
from peermix.state import freeze

STORMY, ROUNDS = 24, 32  # the faults end, and the graph is then a complete one, in which every replica can catch up
HANG_SECONDS = 60
TOPOLOGIES = ["ring", "star", "matchings", "one-peer-exponential", {"kind": "lossy", "graph": "complete", "drop": 0.5}]
COMPRESSORS = ["none", "sign", {"kind": "top-k", "k": 2}, {"kind": "rand-k", "k": 5}, {"kind": "qsgd", "bits": 3}]


class Crash(Exception):
    pass


@dataclass
class Weather:
    seed: int
    rates: dict  # of each fault, for a parcel
    partition: tuple  # its rounds, and the ranks on one side
    crash: tuple  # the rank, and the round in which it dies while it sends
    counts: dict = field(default_factory=dict)

    def fate(self, sender, receiver, parcel):
        rounds, side = self.partition
        if parcel.round > STORMY:
            return "delivered"
        if parcel.round in rounds and (sender in side) != (receiver in side):
            fate = "partitioned"
        else:
            draw = random.Random(f"{self.seed} {sender} {receiver} {parcel.round} {parcel.phase}")
            (fate,) = draw.choices([*self.rates, "delivered"], [*self.rates.values(), 1])
        self.counts[fate] = self.counts.get(fate, 0) + 1
        return fate


class Network:
    """One view's links. `None` in a queue stands for the timeout that a missing parcel would cause."""

    def __init__(self, workers, weather):
        self.weather, self.dead = weather, set()
        self.queues = {(sender, receiver): Queue() for sender in range(workers) for receiver in range(workers)}
        self.delayed = {ends: [] for ends in self.queues}

    def kill(self, rank):
        self.dead.add(rank)
        for (sender, _), queue in self.queues.items():
            if sender == rank:
                queue.put(Crash)


@dataclass
class FaultyLinks:
    network: Network
    rank: int
    mortal: bool = False
    down: set = field(default_factory=set)

    def send(self, ranks, parcel, patience=None):
        for rank in ranks:
            queue, delayed = self.network.queues[self.rank, rank], self.network.delayed[self.rank, rank]
            fate = self.network.weather.fate(self.rank, rank, parcel)
            queue.put(deepcopy(parcel) if fate in ("delivered", "duplicated") else None)
            while delayed and fate != "delayed":
                queue.put(delayed.pop())
            if fate in ("delayed", "duplicated"):
                delayed.append(deepcopy(parcel))
            if self.mortal and (self.rank, parcel.round) == self.network.weather.crash:
                raise Crash

    def receive(self, rank, patience=None):
        if (
            rank not in self.down
            and (parcel := self.network.queues[rank, self.rank].get(timeout=HANG_SECONDS)) is not Crash
        ):
            return parcel
        self.down.add(rank)
        return None

    def is_up(self, rank):
        return rank not in self.down

    def finish(self):
        pass


def weather_the_storm(seed):
    """Asserts that nothing hangs, and that a replica always is what its sender had. Returns the faults' counts."""
    draw = random.Random(seed)
    workers = draw.randint(2, 4)
    victim, died = draw.randrange(workers), draw.randint(2, STORMY - 6)
    noticed, back, saved = died + draw.randint(1, 2), died + draw.randint(3, 6), draw.randrange(died)
    start = draw.randint(1, STORMY)
    weather = Weather(
        seed,
        rates={fault: draw.choice([0, 0.05, 0.3]) for fault in ("dropped", "delayed", "duplicated")},
        partition=(range(start, start + draw.choice([0, 3, 8])), draw.sample(range(workers), workers // 2)),
        crash=(victim, died),
    )
    document = {
        "seed": seed,
        "agents": draw.randint(workers, 6),
        "rounds": ROUNDS,
        "evaluate_every": 8,
        "sample_every": 8,
        "task": {"kind": "quadratic", "dimension": 24},
        "optimizer": {"lr": 0.02},
        "topology": draw.choice(TOPOLOGIES),
        "algorithm": {"kind": "choco", "compressor": draw.choice(COMPRESSORS)},
        "amendments": [{"round": STORMY + 1, "topology": "complete"}],
    }
    spec, everyone = parse(Spec, document), range(workers)
    first, without, again = (Network(workers, weather) for _ in range(3))
    survivors = [rank for rank in everyone if rank != victim]
    published, replicated = {}, []

    def live(rank, engine, join_at=0):
        """Returns the engine's last reading."""
        horizon, frozen, public = Horizon(), None, engine.memory["public"]
        if rank != victim:
            horizon.commit(noticed, Change(regrouping=Regrouping(FaultyLinks(without, rank), survivors)))
        horizon.commit(back, Change(regrouping=Regrouping(FaultyLinks(again, rank), everyone, [victim])))

        def after_round(stopping):
            nonlocal frozen
            frozen = freeze(engine) if rank == victim and engine.agents.round == saved else frozen
            if (rank, engine.agents.round) == weather.crash:
                raise Crash
            others = set(range(spec.agents)) - set(engine.block.agents)
            replicated.extend((other, public.held[other], public.replica(other).clone()) for other in others)

        advance = public.advance

        def noting(deltas):
            """A sender may die between sending a delta and adding it, so the copies are worked out here."""
            after = public.own.clone()
            engine.spec.algorithm.compressor.add_decoded(after, deltas)
            for agent, old, new in zip(engine.block.agents, public.own.clone(), after, strict=True):
                published.setdefault((agent, public.version), old)
                published[agent, public.version + 1] = new
            return advance(deltas)

        public.advance = noting
        try:
            return engine, list(engine.run(horizon, after_round, join_at))[-1]
        except Crash:
            first.kill(rank)
            successor = Engine(spec, engine.block, FaultyLinks(first, rank))
            if frozen:
                successor.restore(frozen, saved)
            return live(rank, successor, join_at=back)

    blocks = [Block((seed,), spec.placement(workers), rank) for rank in everyone]
    engines = [Engine(spec, block, FaultyLinks(first, block.rank, mortal=True)) for block in blocks]
    with ThreadPoolExecutor(workers) as pool:
        engines, readings = zip(*pool.map(live, everyone, engines), strict=True)

    for agent, version, replica in replicated:
        assert torch.equal(replica, published[agent, version]), f"seed {seed}: agent {agent}, version {version}"
    for sender in engines:
        for agent, copy in zip(sender.block.agents, sender.memory["public"].own, strict=True):
            for receiver in set(engines) - {sender}:
                assert torch.equal(receiver.memory["public"].replica(agent), copy), f"seed {seed}: agent {agent} lags"
    (measurement,) = combine(spec.task, readings)
    assert measurement.row["round"] == ROUNDS and not measurement.diverged and "sd" in measurement.row
    return weather.counts | {"restarted": sum(engine.memory["public"].version > ROUNDS for engine in engines)}
