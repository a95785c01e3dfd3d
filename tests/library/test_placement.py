"""Placement never changes a result."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from peermix.engine.engine import Engine
from peermix.engine.horizon import Horizon
from peermix.engine.readings import combine
from peermix.placement import Placement
from peermix.spec import Spec, parse
from tests import specs
from tests.engines import assert_same_bits, run, timeless

SPECS = {
    "sensitive": specs.SENSITIVE,
    "two threads": specs.SENSITIVE | {"threads": 2, "rounds": 3},
    "adam, cnn": specs.digits({"model": {"kind": "cnn"}}, optimizer={"kind": "adam"}, rounds=3),
    "allreduce": specs.digits(algorithm={"kind": "allreduce"}),
    "mixed models": specs.digits({"model": [{"kind": "linear"}, {"kind": "mlp"}]}, algorithm={"kind": "local"}),
    "scalar allreduce": specs.quadratic(dimension=1, algorithm={"kind": "allreduce"}),
    "directed": specs.quadratic(
        topology={"kind": "edges", "directed": True, "edges": [[i, (i + 1) % 7] for i in range(7)]}
    ),
    **{
        str(compressor): specs.digits(algorithm={"kind": "choco", "compressor": compressor})
        for compressor in ({"kind": "sign"}, {"kind": "rand-k", "k": 99}, {"kind": "top-k", "k": 33, "values": "int8"})
    },
}


@pytest.mark.parametrize("spec", SPECS.values(), ids=SPECS)
def test_any_number_of_blocks_gives_the_same_bits(spec):
    whole = run(spec)
    for workers in (3, spec["agents"]):
        split = run(spec, workers)
        assert_same_bits(split.states, whole.states)
        assert split.rows == whole.rows


def test_another_seed_gives_other_bits():
    assert not torch.equal(run(specs.digits()).x, run(specs.digits(seed=1)).x)


@pytest.mark.parametrize("algorithm", ["dpsgd", "allreduce", {"kind": "choco", "compressor": "qsgd"}], ids=str)
def test_batched_trials_equal_single_ones(algorithm):
    document = {"agents": 9, "rounds": 20, "task": {"kind": "quadratic", "dimension": 3}, "algorithm": algorithm}
    document["topology"] = {"kind": "random", "p": 0.4}
    spec = parse(Spec, document)
    batched = [combine(spec.task, [reading]) for reading in Engine.alone(spec, [4, 1, 7]).run(Horizon())]
    for trial, seed in enumerate([4, 1, 7]):
        assert [timeless(each[trial].row) for each in batched] == run(document | {"seed": seed}).rows


@given(st.integers(1, 200), st.integers(1, 40))
def test_blocks_are_even_and_cover_everyone_in_order(agents, workers):
    placement = Placement(agents, min(workers, agents))
    blocks = [placement.hosted_by(rank) for rank in range(placement.workers)]
    assert [agent for block in blocks for agent in block] == list(range(agents))
    assert max(map(len, blocks)) - min(map(len, blocks)) <= 1
    assert placement.ranks_of(np.arange(agents)).tolist() == [r for r, block in enumerate(blocks) for _ in block]
