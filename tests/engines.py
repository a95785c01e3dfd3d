"""Runs a spec in this process, whole or as several blocks that talk through queues."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from copy import deepcopy
from dataclasses import dataclass, replace
from queue import Empty, Queue

import torch

from peermix.engine.engine import Engine
from peermix.engine.horizon import Horizon
from peermix.engine.readings import combine
from peermix.placement import Block
from peermix.results.incidents import Incidents
from peermix.spec import Spec, parse


@dataclass
class QueueLinks:
    rank: int
    queues: dict

    def send(self, ranks, parcel, patience=None):
        for rank in ranks:
            self.queues[self.rank, rank].put(deepcopy(parcel))

    def receive(self, rank, patience=None):
        try:
            return self.queues[rank, self.rank].get(timeout=60 if patience is None else patience)
        except Empty:
            assert patience is not None, f"worker {self.rank} waited for worker {rank} in vain"
            return None

    def is_up(self, rank):
        return True


def tampering(change):
    """Links on which worker 1's broadcast of round 4 is changed, part by part."""

    class Tampering(QueueLinks):
        def send(self, ranks, parcel, patience=None):
            if (self.rank, parcel.round, parcel.label) == (1, 4, "broadcast"):
                (letter,) = parcel.letters
                parts = {name: change(part) for name, part in letter.payload.parts.items()}
                parcel = replace(parcel, letters=[replace(letter, payload=replace(letter.payload, parts=parts))])
            super().send(ranks, parcel)

    return Tampering


@dataclass
class Outcome:
    rows: list
    events: list
    x: torch.Tensor
    states: dict
    engines: list


def run(document, workers=1, links=QueueLinks, context=nullcontext):
    spec = parse(Spec, document)
    queues = {(sender, receiver): Queue() for sender in range(workers) for receiver in range(workers)}
    blocks = [Block((spec.seed,), spec.placement(workers), rank) for rank in range(workers)]
    with context():
        engines = [Engine(spec, block, links(block.rank, queues)) for block in blocks]
    public_keys = {agent: key for engine in engines for agent, key in engine.public_keys().items()}

    def readings_of(engine):
        engine.trust(public_keys)
        torch.set_num_threads(spec.threads)
        with context():
            return list(engine.run(Horizon()))

    with ThreadPoolExecutor(workers) as pool:
        readings = list(pool.map(readings_of, engines))
    with context():
        states = {key: part for engine in engines for state in engine.final_states() for key, part in state.items()}
        x = torch.cat([engine.agents.x.cpu() for engine in engines])
    incidents = Incidents()
    return Outcome(
        events=incidents.digest([event for block in readings for reading in block for event in reading.events]),
        rows=[timeless(combine(spec.task, each)[0].row) for each in zip(*readings, strict=True)],
        x=x,
        states=states,
        engines=engines,
    )


def timeless(row):
    return {key: value for key, value in row.items() if key != "seconds"}


def assert_same_bits(found, expected):
    assert found.keys() == expected.keys()
    for key in expected:
        assert torch.equal(found[key], expected[key]), key
