"""Runs whose graph, adversary or defence changes as they go."""

import numpy as np
import pytest
import torch

from peermix.errors import InputError
from peermix.spec import Spec, parse
from tests import reference, specs
from tests.engines import assert_same_bits, run

CHOCO = reference.ALGORITHMS[1]
CHANGING = [
    specs.SEQUENCE,
    {"kind": "resampled", "graph": {"kind": "random", "p": 0.4}, "every": 3},
    {"kind": "matchings"},
    {"kind": "one-peer-exponential"},
    {"kind": "lossy", "graph": {"kind": "complete"}, "drop": 0.6},
]


def assert_placement_changes_nothing(spec):
    whole = run(spec)
    for workers in (3, spec["agents"]):
        split = run(spec, workers)
        assert_same_bits(split.states, whole.states)
        assert (split.rows, split.events) == (whole.rows, whole.events)
    return whole


@pytest.mark.parametrize("algorithm", reference.ALGORITHMS, ids=str)
def test_a_sequence_equals_the_numpy_transcription(algorithm):
    spec = specs.quadratic(algorithm=algorithm, topology=specs.SEQUENCE)
    np.testing.assert_allclose(run(spec, 3).x, reference.train(spec), rtol=0, atol=1e-9)


@pytest.mark.parametrize("algorithm", ["dpsgd", CHOCO, {"kind": "choco", "compressor": "sign"}, "push-sum"], ids=str)
@pytest.mark.parametrize("topology", CHANGING, ids=lambda topology: topology["kind"])
def test_placement_changes_no_bit_and_no_byte(topology, algorithm):
    assert_placement_changes_nothing(specs.quadratic(40, rounds=25, topology=topology, algorithm=algorithm))


@pytest.mark.parametrize("k", [1, 4, 20])
def test_catching_up_costs_the_missed_deltas_or_a_snapshot(k):
    algorithm = {"kind": "choco", "compressor": {"kind": "rand-k", "k": k}}
    spec = specs.quadratic(20, rounds=30, topology=specs.SEQUENCE, algorithm=algorithm)
    delta, snapshot, last, expected = 8 + 8 * k, 8 * 20, {}, 0
    for round in range(1, 31):
        for edge in map(tuple, reference.edges_in(spec, round)):
            expected += 2 * (delta + min((round - 1 - last.get(edge, 0)) * delta, snapshot))
            last[edge] = round
    assert run(spec).rows[-1]["bytes_sent"] == expected


@pytest.mark.parametrize("algorithm", reference.ALGORITHMS[:2], ids=str)
def test_an_amended_topology_holds_from_its_round(algorithm):
    star = {"kind": "edges", "edges": [[3, other] for other in (0, 1, 2, 4, 5, 6)]}
    amendments = [{"round": 20, "topology": star}, {"round": 41, "topology": specs.SEQUENCE}]
    spec = specs.quadratic(algorithm=algorithm, amendments=amendments)
    np.testing.assert_allclose(run(spec, 3).x, reference.train(spec), rtol=0, atol=1e-9)


def test_an_amended_adversary_is_one_from_that_round():
    adversary = {"added": 1, "attack": {"kind": "equivocate", "value": 50.0}}
    amended = run(specs.quadratic(algorithm=CHOCO, amendments=[{"round": 30, "adversary": adversary}]))
    assert torch.equal(amended.x, run(specs.quadratic(algorithm=CHOCO, adversary=adversary | {"from_round": 30})).x)


@pytest.mark.parametrize("audit", [False, True])
@pytest.mark.parametrize("algorithm", ["dpsgd", CHOCO], ids=str)
def test_attackers_come_and_go_on_any_placement(algorithm, audit):
    spec = specs.quadratic(rounds=36, algorithm=algorithm, amendments=specs.AMENDMENTS, audit=audit)
    whole, split = run(spec), run(spec, 3)
    assert len(whole.states) == 7
    assert_same_bits(split.states, whole.states)
    assert split.rows == whole.rows


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"amendments": [{"round": 5}]}, "amendments.0: give a new `topology`"),
        ({"amendments": [{"round": 500, "topology": "star"}]}, "after the last, 80"),
        ({"amendments": [{"round": 5, "topology": "star"}] * 2}, "order of their rounds"),
        (
            {"amendments": [{"round": 5, "adversary": {"agents": [9], "attack": "nan"}}]},
            "amendments.0.adversary.agents",
        ),
        ({"amendments": [{"round": 5, "aggregator": "median"}], "algorithm": "push-sum"}, "amendments.0.aggregator"),
        ({"algorithm": "gradient-tracking", "round_deadline": 1}, "conserves a sum"),
        ({"algorithm": "allreduce", "local_steps": 2}, "local_steps"),
        ({"slow": {7: 2}}, "slow: names 7"),
    ],
)
def test_what_cannot_work_is_refused(changes, cause):
    with pytest.raises(InputError, match=cause):
        parse(Spec, specs.quadratic(**changes))
