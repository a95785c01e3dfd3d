import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from peermix.aggregators.base import Aggregator
from peermix.edges import Edges
from peermix.inbox import Inbox
from tests import reference, specs
from tests.engines import run

RULES = [
    {"kind": "mean"},
    {"kind": "median"},
    {"kind": "clipped", "radius": 1.5},
    *({"kind": kind, "trim": trim} for kind in ("trimmed-mean", "bridge", "nearest", "ios") for trim in (1, 2, 3)),
]


def star(table, weights):
    """Row 0 hears all the others."""
    count = len(weights)
    starts, rows = np.array([0, count], np.uint32), np.arange(1, count + 1, dtype=np.uint32)
    return Inbox(
        torch.tensor(table),
        Edges(starts, rows, weights, np.array([count]), np.full(count, 3), np.arange(count)),
        np.zeros(1),
    )


@pytest.mark.parametrize("rule", RULES, ids=str)
@given(neighbours=st.sampled_from([1, 2, 3, 4, 7, 40]), width=st.sampled_from([1, 3, 9, 1100]), seed=st.integers(0, 99))
def test_a_rule_equals_its_definition_and_ignores_what_was_not_heard(rule, neighbours, width, seed):
    rng = np.random.default_rng(seed)
    table, weights = rng.normal(size=(neighbours + 2, width)), rng.uniform(0.1, 1, neighbours + 1) / (neighbours + 1)
    unheard = rng.integers(neighbours + 1)
    table[unheard + 1], weights[unheard] = np.nan, 0
    expected = reference.aggregate(rule, table[0], table[1:][weights > 0], weights[weights > 0])
    pull = Aggregator.model_validate(rule).pull(star(table, weights), {})
    np.testing.assert_allclose(table[0] + pull[0].numpy(), expected, rtol=0, atol=1e-12)


@pytest.mark.parametrize("rule", ["median", "trimmed-mean", "bridge", "nearest", "ios"])
@pytest.mark.parametrize("width", [1, 20])
def test_the_size_of_a_dropped_outlier_does_not_matter(rule, width):
    table, pulls = np.random.default_rng(0).normal(size=(6, width)), []
    for outlier in (1e3, 1e100, 1.7e308):
        table[2] = outlier
        pulls.append(Aggregator.model_validate(rule).pull(star(table, np.full(5, 1 / 6)), {}))
    assert torch.equal(pulls[0], pulls[1])
    assert torch.equal(pulls[0], pulls[2])


@pytest.mark.parametrize("rule", ["median", "trimmed-mean"])
@pytest.mark.parametrize("attack", ["constant", "equivocate"])
@pytest.mark.parametrize("algorithm", reference.ALGORITHMS[:2], ids=["dpsgd", "choco"])
@pytest.mark.parametrize("corrupt", [{"added": 1}, {"added": 1, "from_round": 30}, {"agents": [3], "from_round": 9}])
def test_a_run_under_attack_equals_the_numpy_transcription(rule, attack, algorithm, corrupt):
    spec = specs.attacked({"kind": attack, "value": 1e6}, {"kind": rule}, corrupt, algorithm=algorithm)
    states, expected = run(spec).states, reference.train_under_attack(spec)
    assert list(states) == [f"{agent}/x" for agent in expected]
    np.testing.assert_allclose(torch.stack(list(states.values())), list(expected.values()), rtol=0, atol=1e-9)


@pytest.mark.parametrize("weights", ["metropolis", "uniform"])
def test_added_agents_change_the_weights_when_they_arrive(weights):
    attack, corrupt = {"kind": "constant", "value": 7.0}, {"added": 2, "from_round": 75}
    spec = specs.attacked(attack, {"kind": "mean"}, corrupt, weights=weights)
    np.testing.assert_allclose(run(spec).x, list(reference.train_under_attack(spec).values()), rtol=0, atol=1e-9)
