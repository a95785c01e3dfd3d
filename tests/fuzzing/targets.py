"""What is fuzzed. Each target turns bytes into one malformed input, and returns only if that was taken well."""

from collections import deque
from contextlib import suppress
from copy import deepcopy
from functools import cache

import numpy as np
import torch

from peermix.compressors.base import Compressor
from peermix.documents import decode
from peermix.engine.engine import Engine
from peermix.engine.horizon import Horizon
from peermix.errors import InputError, PeermixError
from peermix.placement import Block
from peermix.spec import Spec, parse
from peermix_proto.parcels import Assembler, MalformedParcel, to_chunks
from tests.engines import QueueLinks, run
from tests.fuzzing.damage import Choices, damaged_bytes, damaged_parcel, every_letter

COMPRESSORS = [
    {"kind": "none"},
    {"kind": "sign"},
    *({"kind": "qsgd", "bits": bits} for bits in (2, 8, 11)),
    *({"kind": "rand-k", "fraction": 0.2, "values": values} for values in ("float32", "float16", "int8")),
    *({"kind": "top-k", "fraction": fraction, "values": "int8"} for fraction in (0.0001, 0.01, 0.2)),
]
POINTS = {"kind": "gaussian-mixture", "samples": 64, "test_samples": 8, "classes": 3}
NETWORK = {"kind": "classification", "data": POINTS, "batch_size": 4, "model": {"kind": "mlp", "widths": [3]}}
SMALL = {"agents": 4, "rounds": 4, "evaluate_every": 4, "task": {"kind": "quadratic", "dimension": 21}}
LOSSY = {"kind": "lossy", "graph": "ring", "drop": 0.5}  # so that deltas and snapshots are enclosed
SPECS = [
    *({"algorithm": kind} for kind in ("dpsgd", "gossip", "gradient-tracking", "push-sum", "allreduce", "adpsgd")),
    *({"algorithm": {"kind": "choco", "compressor": each}, "topology": LOSSY} for each in COMPRESSORS[::3]),
    {"algorithm": {"kind": "deepsqueeze", "compressor": COMPRESSORS[-1]}},
    {"audit": True, "adversary": {"agents": [3], "attack": "equivocate"}, "aggregator": "median"},
    {"adversary": {"added": 2, "attack": "stealth"}, "aggregator": "guarded"},
    {"critical_distance": True, "rounds": 1},
    *({"algorithm": {"kind": "inex", "send": send}, "task": NETWORK} for send in ("probe", "index", "batch")),
    {"algorithm": {"kind": "inex", "send": "batch", "penalty": "logits"}, "task": NETWORK},
    {"algorithm": "kernel", "task": NETWORK},
    {"algorithm": {"kind": "lottery", "density": 0.5, "searchers": "all", "search_rounds": 2}, "task": NETWORK},
]


def chunks(data):
    """A stream of chunks is refused, or gives parcels that can be sent on as they are."""
    choices, assembler = Choices(data), Assembler()
    with suppress(MalformedParcel):
        for _ in range(1 + choices.below(3)):
            if parcel := assembler.feed(damaged_bytes(next(to_chunks(every_letter())), choices)):
                assert list(to_chunks(over_the_wire(parcel))) == list(to_chunks(parcel))


def compressors(data):
    """Any bits in a message of the right shape decode, and spoil no row but their own."""
    choices = Choices(data)
    compressor = Compressor.model_validate(choices.one_of(COMPRESSORS))
    vectors = torch.randn(3, choices.one_of([1, 7, 64, 301, 70_001]), generator=torch.Generator().manual_seed(0))
    message = compressor.encode(vectors.clone(), map(np.random.default_rng, range(3)))
    compressor.add_decoded(expected := torch.zeros_like(vectors), message)
    for part in message.values():
        choices.scramble(part[1:2])
    compressor.add_decoded(found := torch.zeros_like(vectors), message)
    assert torch.equal(found[::2], expected[::2])


def neighbours(data):
    """A block trains to its last round, whatever is wrong with some of the other block's parcels."""
    choices = Choices(data)
    number, rank = choices.below(len(SPECS)), choices.below(2)
    parcels = deepcopy(_heard_in_a_sound_run(number)[rank])
    for _ in range(1 + choices.below(3)):
        place = choices.below(len(parcels))
        parcels[place] = damaged_parcel(parcels[place], choices)
    spec = parse(Spec, SMALL | SPECS[number])
    engine = Engine(spec, Block((spec.seed,), spec.placement(2), rank), Replay(parcels))
    engine.trust(engine.public_keys())
    try:
        assert list(engine.run(Horizon()))[-1].round == spec.rounds
    except PeermixError as error:
        assert "the lottery's search" in str(error)  # without the mask, there is nothing to train


def specs(data):
    """Any text is a spec, or is refused in words."""
    choices = Choices(data)
    text = damaged_bytes(repr(SMALL | choices.one_of(SPECS)).replace("'", '"').encode(), choices)
    with suppress(InputError):
        parse(Spec, decode(text, "spec", is_json=choices.below(4) == 0))


TARGETS = {target.__name__: target for target in (chunks, compressors, neighbours, specs)}


def over_the_wire(parcel):
    assembler = Assembler()
    return [assembler.feed(chunk) for chunk in to_chunks(parcel)][-1]


class Replay:
    """Links that deliver what was recorded, and like real ones go down at the first parcel that cannot be read."""

    def __init__(self, parcels):
        self._parcels = deque()
        with suppress(MalformedParcel):
            self._parcels.extend(map(over_the_wire, parcels))

    def send(self, ranks, parcel, patience=None):
        list(to_chunks(parcel))

    def receive(self, rank, patience=None):
        return self._parcels.popleft() if self._parcels else None

    def is_up(self, rank):
        return True


@cache
def _heard_in_a_sound_run(number):
    heard = [], []

    class Recording(QueueLinks):
        def send(self, ranks, parcel, patience=None):
            for rank in ranks:
                heard[rank].append(deepcopy(parcel))
            super().send(ranks, parcel)

    run(SMALL | SPECS[number], 2, Recording)
    return heard
