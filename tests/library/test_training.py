"""Optimizers, gradients and metrics, against PyTorch's and NumPy's own."""

import json
import math

import numpy as np
import pytest
import torch
from PIL import Image
from sklearn.datasets import load_digits
from torch import nn

from peermix.engine.engine import Engine
from peermix.errors import InputError
from peermix.optimizers.base import Optimizer
from peermix.results.folder import ResultFolder
from peermix.results.recorder import Recorder
from peermix.simulation import Simulation
from peermix.spec import Spec, parse
from peermix.tasks.data.digits import Digits
from peermix.tasks.fast_linear import OneDnnLinear
from peermix.tasks.shards import Shard
from tests import specs
from tests.engines import run


@pytest.mark.parametrize(
    "options",
    [
        {"kind": "sgd", "lr": 0.05, "weight_decay": 0.1},
        {"kind": "sgd", "lr": 0.05, "momentum": 0.9},
        {"kind": "sgd", "lr": 0.05, "momentum": 0.8, "nesterov": True, "weight_decay": 0.01},
        {"kind": "adam", "lr": 0.5, "betas": [0.8, 0.95], "weight_decay": 0.01},
    ],
    ids=str,
)
def test_optimizers_equal_torch(options):
    spec = specs.quadratic(optimizer=options, algorithm="local")
    a, v, x = (torch.tensor(spec["task"][key], dtype=torch.float64) for key in ("a", "v", "x0"))
    build = {"sgd": torch.optim.SGD, "adam": torch.optim.Adam}[options["kind"]]
    optimizer = build([x.requires_grad_()], **{key: value for key, value in options.items() if key != "kind"})
    for _ in range(spec["rounds"]):
        optimizer.zero_grad()
        (a * x - v).square().sum().backward()
        optimizer.step()
    np.testing.assert_allclose(run(spec).x, x.detach(), rtol=0, atol=1e-9)


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"schedule": {"kind": "steps", "rounds": [2, 4], "factor": 0.5}}, [1, 0.5, 0.5, 0.25]),
        ({"schedule": "cosine"}, [1, 0.5 + math.sqrt(2) / 4, 0.5, 0.5 - math.sqrt(2) / 4]),
        ({"schedule": "inverse"}, [1, 1 / 2, 1 / 3, 1 / 4]),
        ({"schedule": "inverse-sqrt"}, [1, 2**-0.5, 3**-0.5, 0.5]),
        ({"warmup": 2, "schedule": {"kind": "inverse", "timescale": 2}}, [0.5, 2 / 3, 0.5, 0.4]),
    ],
)
def test_schedules(options, expected):
    optimizer = Optimizer.model_validate({"kind": "sgd", "lr": 1} | options)
    assert [optimizer.step_size(round, 4) for round in (1, 2, 3, 4)] == pytest.approx(expected)


def test_epochs_count_on_the_mean_shard():
    optimizer = {"kind": "sgd", "schedule": {"kind": "steps", "epochs": [1]}}
    spec = Engine.alone(parse(Spec, specs.digits(rounds=None, epochs=3, optimizer=optimizer))).spec
    rounds_per_epoch = len(Digits().load("train").labels) / 8 / 32
    assert spec.rounds == math.ceil(3 * rounds_per_epoch)
    assert spec.optimizer.schedule.rounds == [math.ceil(rounds_per_epoch) + 1]


def test_a_shard_visits_each_sample_once_a_pass_and_needs_no_history():
    shard, fresh = (Shard(torch.arange(96), torch.arange(96), 8, seed=0, agent=3) for _ in range(2))
    passes = torch.cat([shard.batch(round)[0] for round in range(1, 25)]).view(2, 96)
    assert passes.sort().values.tolist() == [list(range(96))] * 2
    assert not torch.equal(*passes)
    assert torch.equal(fresh.batch(24)[0], passes[1, -8:])


def test_a_full_batch_run_equals_plain_pytorch():
    train, test = Digits().load("train"), Digits().load("test")
    task = {"model": {"kind": "mlp", "widths": [600]}, "batch_size": len(train.labels)}
    spec = specs.digits(task, agents=1, rounds=5)
    engine = Engine.alone(parse(Spec, spec))
    model = nn.Sequential(nn.Linear(64, 600), nn.ReLU(), nn.Linear(600, 10))
    nn.utils.vector_to_parameters(engine.agents.x[0], model.parameters())
    pixels = train.inputs.flatten(1) / 16
    rows = torch.cat([torch.column_stack([each.inputs.flatten(1), each.labels]) for each in (train, test)])
    assert sorted(rows.tolist()) == sorted(np.column_stack(load_digits(return_X_y=True)).tolist())
    optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
    for _ in range(5):
        optimizer.zero_grad()
        loss = nn.functional.cross_entropy(model((pixels - pixels.mean()) / pixels.std(correction=0)), train.labels)
        loss.backward()
        optimizer.step()
    outcome = run(spec)
    np.testing.assert_allclose(outcome.x[0], nn.utils.parameters_to_vector(model.parameters()).detach(), atol=1e-5)
    assert outcome.rows[-1]["loss"] == pytest.approx(loss.item(), rel=1e-4)


@pytest.mark.skipif(not torch.backends.mkldnn.is_available(), reason="this build of torch has no oneDNN")
@pytest.mark.parametrize("bias", [True, False])
def test_the_fast_linear_layer_equals_the_plain_one(bias):
    torch.manual_seed(0)
    plain, fast = nn.Linear(37, 21, bias), OneDnnLinear(37, 21, bias)
    fast.load_state_dict(plain.state_dict())
    inputs = torch.randn(5, 3, 37, requires_grad=True)
    expected, found = (
        torch.autograd.grad(layer(inputs).relu_().square().sum(), [inputs, *layer.parameters()])
        for layer in (plain, fast)
    )
    torch.testing.assert_close(found, expected, atol=1e-4, rtol=1e-4)


def test_scalar_metrics_follow_their_definitions():
    spec = specs.quadratic(dimension=1, rounds=5)
    outcome, (a, v) = run(spec), (np.ravel(spec["task"][key]) for key in "av")
    x, optimum = outcome.x.numpy().ravel(), np.linalg.lstsq(a[:, None], v)[0][0]

    def f(point):
        return np.mean((a * point - v) ** 2)

    assert outcome.rows[-1] == pytest.approx(
        {
            "round": 5,
            "loss": np.mean((a * x - v) ** 2),
            "consensus": x.var() / x.mean() ** 2,
            "bytes_sent": 5 * 20 * 8,
            "sd": x.mean() - optimum,
            "od": np.mean([f(each) for each in x]) - f(optimum),
            "gap": np.diff(np.sort(x)).max(),
            "rms": np.sqrt(np.mean((x - optimum) ** 2)),
        }
    )


def test_consensus_is_exact_at_evaluations_and_close_between():
    exact, sketched = run(specs.digits(evaluate_every=1)), run(specs.digits(evaluate_every=12))
    x = exact.x.double().numpy()
    assert exact.rows[-1]["consensus"] == pytest.approx(x.var(0).sum() / (x.mean(0) ** 2).sum(), rel=1e-5)
    for estimate, truth in zip(sketched.rows[1:-1], exact.rows[1:-1], strict=True):
        assert "accuracy" not in estimate
        assert estimate["consensus"] == pytest.approx(truth["consensus"], rel=0.25)


def test_batch_statistics_stay_local_and_the_average_model_gets_their_mean():
    outcome = run(specs.digits({"model": {"kind": "mlp", "widths": [9], "batch_norm": True}}))
    means = torch.stack([outcome.states[f"{agent}/1.running_mean"] for agent in range(8)])
    average = outcome.engines[0].average_model()
    assert means.std(0).min() > 0
    torch.testing.assert_close(average["1.running_mean"], means.mean(0))
    assert average["1.num_batches_tracked"] == 12


def test_mixed_models_have_no_consensus_and_no_average():
    outcome = run(specs.digits({"model": [{"kind": "linear"}, {"kind": "mlp"}]}, algorithm="local"))
    assert outcome.rows[-1]["consensus"] is None
    assert outcome.rows[-1]["worst_accuracy"] > 0.3
    assert outcome.engines[0].average_model() is None
    assert {"0/weight", "1/2.weight", "2/weight"} <= outcome.states.keys()


def image_folder(root, split, shades, size=8):
    for name, shade in shades.items():
        (root / split / name).mkdir(parents=True)
        for n in range(8):
            Image.new("RGB", (size, size), (shade + n,) * 3).save(root / split / name / f"{n}.png")
    return {"kind": "image-folder", "path": str(root)}


def test_other_test_data_is_matched_by_class_name(tmp_path):
    data = image_folder(tmp_path / "a", "train", {"dark": 10, "light": 240})
    only_light = image_folder(tmp_path / "b", "test", {"light": 230})
    assert run(specs.digits({"data": data, "test_data": only_light})).rows[-1]["accuracy"] == 1
    for other, cause in [
        (image_folder(tmp_path / "c", "test", {"grey": 99}), "lacks: grey"),
        (image_folder(tmp_path / "d", "test", {"dark": 9}, size=9), "3 × 9 × 9"),
    ]:
        with pytest.raises(InputError, match=cause):
            run(specs.digits({"data": data, "test_data": other}))


def test_batch_statistics_that_overflow_are_a_divergence(tmp_path):
    adversary = {"added": 1, "attack": {"kind": "constant", "value": 1e18}}
    spec = parse(Spec, specs.digits({"model": {"kind": "mlp", "batch_norm": True}}, adversary=adversary))
    summary = Simulation(spec, Recorder.queued(spec, ResultFolder(tmp_path))).run()
    assert summary["status"] == "diverged"
    assert "under the `constant` attack" in summary["error"]


def test_a_result_that_cannot_be_written_fails_the_run(tmp_path):
    (tmp_path / ".report.html.partial").symlink_to(tmp_path / "missing" / "report.html")
    spec = parse(Spec, specs.quadratic())
    summary = Simulation(spec, Recorder.queued(spec, ResultFolder(tmp_path))).run()
    assert summary["status"] == "failed"
    assert "report.html" in summary["error"]
    assert json.loads((tmp_path / "summary.json").read_text()) == summary
