import numpy as np
import pytest
import torch
from scipy.sparse.linalg import LinearOperator, eigsh
from torch.nn import functional

from peermix.engine.engine import Engine
from peermix.engine.horizon import Horizon
from peermix.engine.readings import combine
from peermix.errors import InputError
from peermix.spec import Spec, parse
from tests import specs
from tests.engines import QueueLinks, assert_same_bits, run, timeless

ON = {"critical_distance": True}
ADDED = {"critical_distance", "consensus_distance", "gradient_variance", "gradient_square_norm", "smoothness"}
BATCH_NORM = {"model": {"kind": "mlp", "widths": [67], "batch_norm": True}, "augment": True}


@pytest.mark.parametrize(("dimension", "corrupt"), [(1, []), (4, []), (10, []), (4, [2])])
def test_is_exact_on_quadratics(dimension, corrupt):
    spec = specs.quadratic(dimension, rounds=5, optimizer={"lr": 0.02, "schedule": "inverse"}, **ON)
    outcome = run(spec | ({"adversary": {"agents": corrupt, "attack": "sign-flip"}} if corrupt else {}))
    a, v, x = (np.delete(each, corrupt, 0) for each in (spec["task"]["a"], spec["task"]["v"], outcome.x.numpy()))
    square_norm, smoothness = np.square((2 * a * (a * x.mean(0) - v)).mean(0)).sum(), (2 * a * a).mean(0).max()
    assert {name: outcome.rows[-1][name] for name in ADDED} == pytest.approx(
        {
            "critical_distance": square_norm / (8 * smoothness**2),
            "consensus_distance": np.square(x - x.mean(0)).sum(1).mean(),
            "gradient_variance": 0,
            "gradient_square_norm": square_norm,
            "smoothness": smoothness,
        },
        rel=1e-7,
    )


def test_smoothness_survives_equal_curvatures_and_a_gradient_of_zero():
    task = {"kind": "quadratic", "dimension": 30, "a": [3, 3], "v": [1, -1], "x0": [0, 0]}
    row = run({"agents": 2, "rounds": 1, "task": task} | ON).rows[0]
    assert (row["smoothness"], row["critical_distance"]) == pytest.approx((18, 0), rel=1e-7)


def test_smoothness_is_a_close_lower_bound_in_many_dimensions():
    spec = specs.quadratic(300, rounds=1, **ON)
    assert 0.97 < run(spec).rows[-1]["smoothness"] / (2 * np.square(spec["task"]["a"])).mean(0).max() < 1 + 1e-7


def test_agrees_with_autograd_on_a_relu_network():
    schedule = {"kind": "steps", "rounds": [30], "factor": 0.5}
    outcome = run(specs.digits({"model": "mlp"}, rounds=40, evaluate_every=40, optimizer={"schedule": schedule}, **ON))
    holdings, center, row = outcome.engines[0].agents.learner.holdings, outcome.x.double().mean(0), outcome.rows[-1]

    def loss(x, agent, tick):
        (inputs, labels), (w1, b1, w2, b2) = holdings.batch(agent, tick), x.split([8192, 128, 1280, 10])
        hidden = torch.relu(holdings.scaled(inputs).flatten(1).double() @ w1.view(128, 64).T + b1)
        return functional.cross_entropy(hidden @ w2.view(10, 128).T + b2, labels)

    x = center.requires_grad_()
    gradients = np.array([[torch.autograd.grad(loss(x, i, tick), x)[0] for tick in range(41, 45)] for i in range(8)])
    variance = gradients.var(1, ddof=1).sum(1).mean()
    square_norm = np.square(gradients.mean((0, 1))).sum() - variance / 32
    (gradient,) = torch.autograd.grad(sum(loss(x, i, 41) for i in range(8)) / 8, x, create_graph=True)
    hessian = LinearOperator(
        (len(x), len(x)), lambda v: torch.autograd.grad(gradient, x, torch.tensor(v), True)[0].numpy(), dtype=float
    )
    ((largest,), _) = eigsh(hessian, 1, v0=np.ones(len(x)), tol=1e-4)
    assert (row["gradient_variance"], row["gradient_square_norm"]) == pytest.approx((variance, square_norm), rel=1e-4)
    assert row["smoothness"] == pytest.approx(abs(largest), rel=0.05)
    expected = 0.05 * variance / (row["smoothness"] * 8) + square_norm / (8 * row["smoothness"] ** 2)
    assert row["critical_distance"] == pytest.approx(expected, rel=1e-4)


@pytest.mark.parametrize("algorithm", ["choco", {"kind": "lottery", "search_rounds": 2}], ids=["choco", "lottery"])
def test_changes_no_other_number_and_is_the_same_on_any_placement(algorithm):
    spec = specs.digits(BATCH_NORM, agents=3, rounds=6, evaluate_every=4, sample_every=3, algorithm=algorithm)
    without, whole, split = run(spec), run(spec | ON), run(spec | ON, 2)
    assert_same_bits(whole.states, without.states)
    assert [{key: row[key] for key in row.keys() - ADDED} for row in whole.rows] == without.rows
    assert [row["round"] for row in whole.rows if row.get("critical_distance")] == [0, 4, 6]
    assert split.rows == whole.rows


def test_batched_trials_equal_single_ones():
    document = {"agents": 3, "rounds": 2, "task": {"kind": "quadratic", "dimension": 13}} | ON
    spec = parse(Spec, document)
    batched = [combine(spec.task, [reading]) for reading in Engine.alone(spec, [4, 1]).run(Horizon())]
    for trial, seed in enumerate([4, 1]):
        assert [timeless(each[trial].row) for each in batched] == run(document | {"seed": seed}).rows


@pytest.mark.parametrize("lost", [0, 4])
def test_a_lost_sum_spoils_one_measurement_and_no_more(lost):
    class Losing(QueueLinks):
        sums = 0

        def send(self, ranks, parcel, patience=None):
            if ranks and (self.rank, parcel.round, parcel.label) == (0, 2, "sum"):
                self.sums += 1
                if self.sums == lost + 1:
                    parcel.tensors.clear()
            super().send(ranks, parcel)

    spec = specs.quadratic(rounds=4, evaluate_every=2, **ON)
    found, expected = run(spec, 3, Losing).rows, run(spec).rows
    assert found[2]["critical_distance"] is None
    assert found[3:] == expected[3:]


def test_a_diverged_run_has_none():
    assert run(specs.DIVERGING | {"rounds": 400, "evaluate_every": 400} | ON).rows[-1]["critical_distance"] is None


@pytest.mark.parametrize(
    ("document", "cause"),
    [
        (specs.digits(algorithm="inex"), "under `inex`"),
        (specs.digits({"model": ["linear", "mlp"]}, algorithm="local"), "with different models"),
    ],
)
def test_needs_an_average_model(document, cause):
    with pytest.raises(InputError, match=f"critical_distance: .* agents {cause} have none"):
        parse(Spec, document | ON)
