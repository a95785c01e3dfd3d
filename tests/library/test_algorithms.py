import numpy as np
import pytest

from tests import reference, specs
from tests.engines import run

COMPRESSORS = [
    {"kind": "none"},
    {"kind": "sign"},
    *({"kind": "qsgd", "bits": bits} for bits in (2, 4, 8)),
    *({"kind": kind, "fraction": fraction} for kind in ("top-k", "rand-k") for fraction in (0.002, 0.01, 0.1, 0.5)),
    {"kind": "top-k", "fraction": 0.1, "values": "int8"},
]


@pytest.mark.parametrize("weights", ["metropolis", "uniform"])
@pytest.mark.parametrize("algorithm", reference.ALGORITHMS, ids=str)
def test_equals_the_numpy_transcription(algorithm, weights):
    spec = specs.quadratic(algorithm=algorithm, weights=weights)
    np.testing.assert_allclose(run(spec).x, reference.train(spec), rtol=0, atol=1e-9)


@pytest.mark.parametrize("compressor", COMPRESSORS, ids=str)
def test_default_gamma_is_stable(compressor):
    spec = {"agents": 8, "rounds": 1500, "task": {"kind": "quadratic", "dimension": 500}, "sample_every": 1500}
    spec |= {"optimizer": {"kind": "sgd", "lr": 0.002}, "algorithm": {"kind": "choco", "compressor": compressor}}
    rows = run(spec).rows
    assert rows[-1]["rms"] < rows[0]["rms"]


def test_choco_reaches_consensus_and_keeps_the_mean():
    spec = specs.quadratic(rounds=1500, optimizer={"kind": "sgd", "lr": 0}, algorithm=reference.ALGORITHMS[1])
    np.testing.assert_allclose(run(spec).x, np.tile(np.mean(spec["task"]["x0"], 0), (7, 1)), atol=1e-6)


@pytest.mark.parametrize(
    ("algorithm", "per_round"),
    [
        ({"kind": "dpsgd"}, 16 * 4 * 985),
        ({"kind": "allreduce"}, 2 * 7 * 4 * 985),
        ({"kind": "local"}, 0),
        ({"kind": "choco", "compressor": {"kind": "sign"}}, 16 * (124 + 4)),
        ({"kind": "choco", "compressor": {"kind": "rand-k", "k": 10}}, 16 * (8 + 40)),
    ],
    ids=str,
)
def test_bytes_follow_the_formulas(algorithm, per_round):
    """A ring of 8 has 16 directed edges, and the model has 985 parameters."""
    assert [row["bytes_sent"] for row in run(specs.digits(algorithm=algorithm)).rows] == [
        per_round * round for round in range(13)
    ]


@pytest.mark.parametrize("algorithm", reference.ALGORITHMS[:2], ids=str)
def test_local_steps_equal_the_numpy_transcription(algorithm):
    spec = specs.quadratic(algorithm=algorithm, local_steps=3)
    np.testing.assert_allclose(run(spec).x, reference.train(spec), rtol=0, atol=1e-9)


def test_local_steps_take_a_fresh_batch_each():
    spec = specs.digits(algorithm="local", optimizer="adam")
    np.testing.assert_array_equal(run(spec | {"rounds": 4, "local_steps": 3}).x, run(spec).x)


def test_gradient_tracking_reaches_the_optimum_at_a_constant_step():
    spec = specs.quadratic(rounds=2500, sample_every=2500)
    assert run(spec | {"algorithm": "gradient-tracking"}).rows[-1]["rms"] < 1e-8 < 1 < run(spec).rows[-1]["rms"]


def test_push_sum_finds_the_mean_on_a_lopsided_directed_graph():
    topology = {"kind": "edges", "directed": True, "edges": [[i, (i + 1) % 7] for i in range(7)] + [[0, 3], [0, 5]]}
    spec = specs.quadratic(topology=topology, algorithm={"kind": "push-sum"})
    np.testing.assert_allclose(run(spec, 3).x, reference.train(spec), rtol=0, atol=1e-9)
    still = run(spec | {"rounds": 400, "optimizer": {"lr": 0}})
    np.testing.assert_allclose(still.x, np.tile(np.mean(spec["task"]["x0"], 0), (7, 1)), atol=1e-9)
