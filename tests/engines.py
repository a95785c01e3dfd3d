"""Runs a spec in this process, whole or as several blocks that talk through queues."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from queue import Queue

import torch

from peermix.engine.engine import Engine
from peermix.engine.horizon import Horizon
from peermix.engine.links import Parcel
from peermix.engine.readings import combine
from peermix.placement import Block
from peermix.results.incidents import Incidents
from peermix.spec import Spec, parse


@dataclass
class QueueLinks:
    rank: int
    queues: dict

    def send(self, ranks, parcel):
        copy = Parcel(parcel.round, parcel.label, {name: part.clone() for name, part in parcel.tensors.items()})
        for rank in ranks:
            self.queues[self.rank, rank].put(copy)

    def receive(self, rank):
        return self.queues[rank, self.rank].get(timeout=30)


@dataclass
class Outcome:
    rows: list
    events: list
    x: torch.Tensor
    states: dict
    engines: list


def run(document, workers=1, links=QueueLinks):
    spec = parse(Spec, document)
    queues = {(sender, receiver): Queue() for sender in range(workers) for receiver in range(workers)}
    blocks = [Block((spec.seed,), spec.placement(workers), rank) for rank in range(workers)]
    engines = [Engine(spec, block, links(block.rank, queues)) for block in blocks]
    public_keys = {agent: key for engine in engines for agent, key in engine.public_keys().items()}

    def readings_of(engine):
        engine.trust(public_keys)
        torch.set_num_threads(spec.threads)
        return list(engine.run(Horizon()))

    with ThreadPoolExecutor(workers) as pool:
        readings = list(pool.map(readings_of, engines))
    incidents = Incidents(honest=spec.placement(1).honest.sum())
    return Outcome(
        events=incidents.digest([event for block in readings for reading in block for event in reading.events]),
        rows=[timeless(combine(spec.task, each)[0].row) for each in zip(*readings, strict=True)],
        x=torch.cat([engine.agents.x for engine in engines]),
        states={key: part for engine in engines for state in engine.final_states() for key, part in state.items()},
        engines=engines,
    )


def timeless(row):
    return {key: value for key, value in row.items() if key != "seconds"}


def assert_same_bits(found, expected):
    assert found.keys() == expected.keys()
    for key in expected:
        assert torch.equal(found[key], expected[key]), key
