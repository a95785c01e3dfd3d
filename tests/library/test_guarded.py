"""`guarded` against the classic rule, on a smaller scale than the `defences` study."""

import numpy as np
import pytest

from peermix.engine.engine import Engine
from peermix.engine.horizon import Horizon
from peermix.engine.readings import combine
from peermix.spec import Spec, parse
from tests import specs
from tests.engines import run


def error(aggregator, attack):
    document = {"agents": 50, "rounds": 10_000, "task": "quadratic", "optimizer": {"kind": "sgd", "lr": 0.001}}
    document |= {"evaluate_every": 10_000, "sample_every": 10_000, "topology": {"kind": "random", "p": 0.1}}
    spec = parse(Spec, document | {"aggregator": aggregator, "adversary": attack and {"added": 1, "attack": attack}})
    *_, last = Engine.alone(spec, range(4)).run(Horizon())
    return np.sqrt(np.mean([each.row["rms"] ** 2 for each in combine(spec.task, [last])]))


def test_it_beats_the_trimmed_mean_and_costs_little_without_an_attacker():
    trimmed = error("trimmed-mean", "constant")
    assert error("guarded", None) < 1
    assert error("guarded", "constant") < trimmed / 100
    assert 1 < error("guarded", "stealth") < trimmed / 5


def test_it_has_no_scale_of_its_own():
    spec = specs.attacked("stealth", "guarded", rounds=60)
    tiny = spec | {"task": spec["task"] | {key: (np.array(spec["task"][key]) / 1024).tolist() for key in ("v", "x0")}}
    np.testing.assert_allclose(run(tiny).x * 1024, run(spec).x, rtol=1e-9)


@pytest.mark.parametrize("attack", ["constant", "sign-flip", "ipm", {"kind": "constant", "value": 3e38}], ids=str)
def test_it_protects_a_network_that_the_mean_loses(attack):
    spec = specs.digits(rounds=150, evaluate_every=150, topology={"kind": "regular", "degree": 6})
    spec["adversary"] = {"agents": [0], "attack": attack}
    assert run(spec).rows[-1]["accuracy"] < 0.7
    assert run(spec | {"aggregator": "guarded"}).rows[-1]["accuracy"] > 0.85


@pytest.mark.parametrize("dimension", [1, 3])
def test_no_lie_is_too_large_for_it(dimension):
    large, largest = (
        run(specs.attacked({"kind": "constant", "value": value}, "guarded", dimension=dimension)).x
        for value in (1e100, 1.7e308)
    )
    np.testing.assert_allclose(largest, large)
