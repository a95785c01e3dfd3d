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
