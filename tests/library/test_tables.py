"""Training on tables: scores, regression, and the saved model."""

import json
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from sklearn import datasets, metrics
from sklearn.linear_model import LinearRegression

from peermix.errors import InputError
from peermix.results.folder import ResultFolder
from peermix.results.recorder import Recorder
from peermix.simulation import Simulation
from peermix.spec import Spec, parse
from peermix.tasks.scores import class_scores
from tests.engines import assert_same_bits, run

MANUAL = Path(__file__).parents[2] / "docs/tables.md"


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    """scikit-learn's tables, with an ID, text labels, a categorical column and holes."""
    folder, rng = tmp_path_factory.mktemp("tables"), np.random.default_rng(0)
    cancer = datasets.load_breast_cancer(as_frame=True).frame
    cancer["target"] = cancer["target"].map({0: "malignant", 1: "benign"})
    diabetes = datasets.load_diabetes(as_frame=True, scaled=False).frame
    diabetes["sex"] = diabetes["sex"].map({1: "f", 2: "m"})
    for name, frame in {"classification": cancer, "regression": diabetes}.items():
        frame.iloc[:, :2] = frame.iloc[:, :2].mask(rng.random((len(frame), 2)) < 0.05)
        frame["patient"] = [f"P{number}" for number in range(len(frame))]
        frame[frame.index % 4 > 0].to_csv(folder / f"{name}.csv", index=False)
        frame[frame.index % 4 == 0].to_csv(folder / f"{name}-test.csv", index=False)
    return folder


def spec(files, kind="regression", task=(), **changes):
    task = {
        "kind": kind,
        "data": {"kind": "csv", "path": files / f"{kind}.csv", "label": "target", "ignore": "patient"},
        "test_data": {"kind": "csv", "path": files / f"{kind}-test.csv"},
        "model": {"kind": "mlp", "widths": [32]},
    } | dict(task)
    return {"agents": 4, "rounds": 60, "evaluate_every": 60, "task": task, "optimizer": {"lr": 0.05}} | changes


def trained(document, folder):
    """The summary, and the manual's predictions for the test rows beside the truth."""
    parsed = parse(Spec, document)
    summary = Simulation(parsed, Recorder.queued(parsed, ResultFolder(folder))).run()
    assert (summary["status"], summary["error"]) == ("finished", None)
    assert summary["table"] == json.loads((folder / "summary.json").read_text())["table"]
    rows = pd.read_csv(parsed.task.test_data.path).astype(object)
    exec(re.search(r"```python\n(.*?)```", MANUAL.read_text(), re.DOTALL)[1], manual := {})
    records = rows.where(rows.notna(), None).to_dict("records")
    return summary, rows["target"].tolist(), manual["predict"](folder / "model.safetensors", records)


def test_the_manual_applies_a_classifier_to_new_rows(files, tmp_path):
    summary, truth, guesses = trained(spec(files, "classification"), tmp_path)
    assert summary["classes"] == ["benign", "malignant"]
    assert summary["average_model_accuracy"] == pytest.approx(metrics.accuracy_score(truth, guesses))
    assert summary["average_model_balanced_accuracy"] == pytest.approx(metrics.balanced_accuracy_score(truth, guesses))
    assert summary["auc"] > 0.98
    assert "auc" in summary["measured"]


def test_regression_is_scored_in_the_targets_units_and_rivals_least_squares(files, tmp_path):
    document = spec(files)
    summary, truth, guesses = trained(document, tmp_path)
    scores = {"rmse": metrics.root_mean_squared_error, "mae": metrics.mean_absolute_error, "r2": metrics.r2_score}
    for name, score in scores.items():
        assert summary[f"average_model_{name}"] == pytest.approx(score(truth, guesses), rel=1e-5)
    train, test = parse(Spec, document).task.load_splits()
    assert summary["r2"] > LinearRegression().fit(train.inputs, train.labels).score(test.inputs, test.labels) - 0.05
    assert summary["worst_rmse"] > summary["rmse"] > 40


@pytest.mark.parametrize("classes", [2, 5])
def test_class_scores_are_scikit_learns(classes):
    rng = np.random.default_rng(classes)
    labels = torch.from_numpy(rng.choice(classes, 300, p=rng.dirichlet([3] * classes)))
    logits = torch.from_numpy(rng.normal(size=(20, classes)))[labels * 3 + torch.from_numpy(rng.integers(8, size=300))]
    found, shares = class_scores(logits, labels), logits.softmax(1)  # of 20 kinds, so with many ties
    assert found["auc"] == pytest.approx(
        metrics.roc_auc_score(labels, shares[:, 1] if classes == 2 else shares, multi_class="ovr")
    )
    assert found["balanced_accuracy"] == pytest.approx(metrics.balanced_accuracy_score(labels, logits.argmax(1)))
    assert np.isnan(class_scores(logits, labels * 0)["auc"])
    assert np.isnan(class_scores(logits * np.nan, labels)["auc"])


def test_auc_ranks_confident_outputs_and_skips_absent_classes():
    assert class_scores(torch.tensor([[0.0, 800], [0, 900]]), torch.tensor([0, 1]))["auc"] == 1
    assert class_scores(torch.eye(3)[[0, 2]], torch.tensor([0, 2])) == {"accuracy": 1, "balanced_accuracy": 1, "auc": 1}


ALGORITHMS = [
    *("dpsgd", "choco", "deepsqueeze", "adpsgd", "gradient-tracking", "quasi-global", "push-sum", "allreduce", "local"),
    {"kind": "lottery", "density": 0.5},
    {"kind": "inex", "penalty": "logits"},
]


@pytest.mark.parametrize("algorithm", ALGORITHMS, ids=str)
def test_algorithms_learn_a_regression(files, algorithm):
    first, *_, last = run(spec(files, algorithm=algorithm)).rows
    assert first["r2"] < 0.1
    assert last["r2"] > 0.25


def test_an_ensemble_averages_predictions_and_a_probe_file_needs_no_label(files):
    pd.read_csv(files / "regression-test.csv").drop(columns="target").to_csv(files / "probe.csv", index=False)
    task = {"probe_data": {"kind": "csv", "path": files / "probe.csv"}, "model": ["linear", "mlp"]}
    outcome = run(spec(files, task=task, rounds=10, algorithm={"kind": "inex", "penalty": "logits"}))
    learner = outcome.engines[0].agents.learner
    guesses = learner.test_outputs(outcome.x).mean(0)[:, 0]
    assert outcome.rows[-1]["ensemble_r2"] == pytest.approx(metrics.r2_score(learner.holdings.test.labels, guesses))
    assert learner.holdings.dealt == 331


@pytest.mark.parametrize("kind", ["classification", "regression"])
def test_placement_changes_no_bit(files, kind):
    document = spec(files, kind, {"test_data": None, "partition": {"kind": "dirichlet", "alpha": 1}}, rounds=6)
    whole, split = run(document), run(document, workers=3)
    assert whole.rows == split.rows
    assert_same_bits(split.states, whole.states)


def test_partitions_skew_by_target(files):
    def targets(partition):
        holdings = run(spec(files, task={"partition": partition}, rounds=1)).engines[0].agents.learner.holdings
        return [shard.select(torch.arange(len(shard)))[1] for shard in holdings.shards]

    def spread(shards):
        return np.std([shard.mean() for shard in shards])

    ordered = targets("by-label")
    assert all(ordered[n].max() <= ordered[n + 1].min() for n in range(3))
    assert spread(targets({"kind": "dirichlet", "alpha": 0.1})) > 2 * spread(targets("iid"))


REFUSED = {
    "`label-flip` needs agents that learn from labels of classes": {
        "adversary": {"agents": [1], "attack": "label-flip"}
    },
    "`distill` compares the probabilities of classes.*choose `logits`": {"algorithm": "inex"},
    "`probabilities` compares": {"algorithm": {"kind": "inex", "penalty": "probabilities"}},
    "`kernel` learns from labelled inputs of several classes": {"algorithm": "kernel"},
    "`cnn` needs images": {"task": {"model": "cnn"}},
    "`augment` crops": {"task": {"augment": True}},
    "`digits` has classes, but `regression` predicts a number": {"task": {"data": "digits", "test_data": None}},
    "both or none may be `csv`": {"task": {"test_data": "digits"}},
    "needs a `label`": {"task": {"data": {"kind": "csv", "path": "any.csv"}}},
}


@pytest.mark.parametrize("message", REFUSED)
def test_what_cannot_work_is_refused(files, message):
    with pytest.raises(InputError, match=message):
        run(spec(files, **REFUSED[message]))
