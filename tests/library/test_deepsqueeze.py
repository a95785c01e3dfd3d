import numpy as np
import pytest

from peermix.engine.engine import Engine
from peermix.spec import Spec, parse
from tests import reference, specs
from tests.engines import assert_same_bits, run

COMPRESSORS = [
    {"kind": "none"},
    {"kind": "sign"},
    *({"kind": "qsgd", "bits": bits} for bits in (2, 4, 8)),
    *({"kind": kind, "fraction": fraction} for kind in ("top-k", "rand-k") for fraction in (0.005, 0.1, 0.5)),
    {"kind": "top-k", "fraction": 0.1, "values": "int8"},
]


def deepsqueeze(compressor, **keys):
    return {"kind": "deepsqueeze", "compressor": compressor} | keys


@pytest.mark.parametrize("compressor", [{"kind": "none"}, {"kind": "sign"}, {"kind": "top-k", "k": 3}], ids=str)
def test_equals_the_numpy_transcription(compressor):
    spec = specs.quadratic(algorithm=deepsqueeze(compressor, gamma=0.1))
    a, v, x = (np.array(spec["task"][key]) for key in ("a", "v", "x0"))
    w, error = reference.mixing_matrix(7, specs.IRREGULAR), np.zeros_like(x)
    for _ in range(spec["rounds"]):
        stepped = x - 0.02 * 2 * a * (a * x - v)
        c = np.array([reference.compress(each, compressor) for each in stepped + error])
        x, error = stepped + 0.1 * (w @ c - c), stepped + error - c
    np.testing.assert_allclose(run(spec).x, x, rtol=0, atol=1e-9)


@pytest.mark.parametrize("compressor", COMPRESSORS, ids=str)
def test_default_gamma_is_stable(compressor):
    """Without a gradient to hold them, agents must still draw together, and keep their mean."""
    spec = {"agents": 4, "rounds": 600, "task": {"kind": "quadratic", "dimension": 200}, "optimizer": {"lr": 0}}
    engine = Engine.alone(parse(Spec, spec | {"algorithm": deepsqueeze(compressor)}))
    before = engine.agents.x.numpy().copy()
    for round in range(1, 601):
        engine.step(round)
    after = engine.agents.x.numpy()
    assert after.var(0).sum() < 0.6 * before.var(0).sum()
    np.testing.assert_allclose(after.mean(0), before.mean(0), atol=1e-9)


@pytest.mark.parametrize(
    "changes",
    [{"topology": "matchings"}, {"adversary": {"added": 1, "attack": "equivocate"}, "audit": True, "rounds": 4}],
    ids=["changing graph", "audited attack"],
)
def test_placement_changes_nothing(changes):
    spec = specs.digits(algorithm=deepsqueeze({"kind": "rand-k", "k": 99}), **changes)
    whole, split = run(spec), run(spec, 3)
    assert_same_bits(split.states, whole.states)
    assert split.rows == whole.rows


@pytest.mark.parametrize("restarted", [False, True])
def test_only_a_restarted_block_forgets_its_error(restarted):
    (engine,) = run(specs.quadratic(rounds=3, algorithm=deepsqueeze("sign"))).engines
    engine.spec.algorithm.repair(engine.agents, engine.exchange, engine.memory, restarted)
    assert bool(engine.memory["error"].any()) is not restarted
