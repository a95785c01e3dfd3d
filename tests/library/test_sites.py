"""Site-owned data, rehearsed in one process."""

import shutil

import numpy as np
import pytest
import torch
from sklearn import datasets
from torch.nn.functional import cross_entropy

from peermix import InputError
from peermix.engine.engine import Engine
from peermix.findings import examine
from peermix.sites.shares import read_records
from peermix.sites.survey import Moments
from peermix.spec import Spec, parse
from tests import sites
from tests.datafiles import write_image_folder
from tests.engines import assert_same_bits, run


def rehearsal(folder, frames, data=(), **changes):
    return sites.spec({"rehearse": sites.write_sites(folder, frames)} | dict(data), agents=len(frames), **changes)


def common(folder, frame, name="test"):
    frame.to_csv(folder / f"{name}.csv", index=False)
    return {"kind": "csv", "path": folder / f"{name}.csv"}


def facts(document):
    return Engine.alone(parse(Spec, document)).facts.for_summary


def test_weights_give_the_gradient_of_all_rows_pooled(tmp_path):
    """A batch of 120 is a whole number of passes over each site's rows."""
    frame = sites.patients()[:180]
    task = {"test_data": common(tmp_path, frame), "batch_size": 120}

    def trained(weight):
        frames = [frame[:20], frame[20:60], frame[60:]]
        return run(rehearsal(tmp_path, frames, {"weight": weight}, task=task, algorithm="allreduce", rounds=10))

    weighted = trained("samples")
    engine = weighted.engines[0]
    inputs = sites.encode(frame, engine.facts.for_summary["table"]).double()
    labels, x = torch.tensor((frame["target"] == "malignant").to_numpy()).long(), engine.agents.learner.initial()[0]
    for _ in range(10):
        x = x.double().requires_grad_()
        loss = cross_entropy(inputs @ x[:-2].view(2, -1).T + x[-2:], labels)
        x = (x - 0.1 * torch.autograd.grad(loss, x)[0]).detach()
    assert (weighted.x - x).abs().max() < 1e-6
    assert (trained("equal").x - x).abs().max() > 1e-3


def test_each_site_scores_on_its_own_rows_whatever_the_placement(tmp_path):
    frames = sites.hospitals()
    frames[0]["target"] = frames[0]["target"].map({"benign": "malignant", "malignant": "benign"})
    document = rehearsal(tmp_path, frames, algorithm="allreduce", rounds=100)
    whole, split = run(document), run(document, workers=3)
    assert whole.rows == split.rows
    assert_same_bits(whole.states, split.states)
    last = whole.rows[-1]
    assert last["worst_accuracy"] < 0.3  # the site whose labels are the wrong way round
    assert 0.5 < last["accuracy"] < 0.75
    assert last["average_model_accuracy"] == pytest.approx(last["accuracy"])


def test_the_agreed_scales_are_near_those_of_all_rows(tmp_path):
    frames = sites.hospitals()
    frames[0]["mean area"] += 2000
    table = facts(rehearsal(tmp_path, frames, task={"test_data": common(tmp_path, frames[1])}))["table"]
    *numeric, ward = table["features"]
    assert ward == {"name": "ward", "categories": ["a", "b"]}
    for each in numeric:
        values = np.concatenate([frame[each["name"]] for frame in frames])
        assert abs(each["mean"] - values.mean()) <= values.std() / 8
        assert abs(each["std"] - values.std()) <= values.std() / 8


def test_a_survey_tells_nothing_of_a_few_rows(tmp_path):
    frame = sites.hospitals()[0].assign(rare=np.nan, flag=0.0)
    frame.loc[:3, "rare"], frame.loc[0, "flag"] = [1234.5, 1234.5, 7, 8], 4321.5
    (path,) = sites.write_sites(tmp_path, [frame])
    document = sites.spec({"ignore": [], "categorical": "patient"}, {"test_data": common(tmp_path, frame)})
    records = read_records(parse(Spec, document).task, path)
    columns = {each.name: each for each in records.survey.features}
    assert "Secret" not in records.survey.model_dump_json()
    assert (columns["rare"].moments, columns["flag"].moments) == (None, Moments(mean=0, std=0))
    assert records.identifying == ["patient"]
    values = frame["mean area"].to_numpy()
    assert len({Moments.of(np.delete(values, row)) for row in range(len(values))}) <= 4


def renamed(frame):
    return frame.rename(columns={"mean area": "area"})


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (renamed, "lacks the column `mean area`, unlike 0"),
        (renamed, "has the column `area`"),
        (lambda frame: frame.assign(ward=1.5), "has numbers in the column `ward`, where others have texts"),
        (lambda frame: frame.assign(ward="x"), "has `x`, but .* have `a`, `b`"),
        (lambda frame: frame.assign(target=frame["target"].str[0]), "has `b`, `m`, but .* have `benign`, `malignant`"),
        (lambda frame: frame.replace("malignant", "cancer"), "alone has the classes `cancer`"),
        (lambda frame: frame.assign(target=["odd", *frame["target"][1:]]), "list all under `classes`"),
        (lambda frame: frame.drop(columns="target"), "has no column `target`"),
        (lambda frame: frame[:8], "fewer than 10 samples"),
        (lambda frame: frame[:16], "holds out fewer than 5"),
    ],
)
def test_a_mismatch_names_the_site_and_the_difference(tmp_path, change, message):
    frames = sites.hospitals()
    frames[1] = change(frames[1])
    with pytest.raises(InputError, match=rf"site 1 \(south.csv\).*{message}"):
        facts(rehearsal(tmp_path, frames))


def test_sites_may_differ_in_order_case_spare_columns_and_missing_classes(tmp_path):
    frames = sites.hospitals()
    frames[2] = frames[2][frames[2]["target"] == "benign"]
    expected = run(rehearsal(tmp_path, frames))
    frames[1] = frames[1].drop(columns="patient").iloc[:, ::-1].rename(columns=str.upper).replace("benign", "Benign")
    assert_same_bits(run(rehearsal(tmp_path, frames)).states, expected.states)
    with pytest.raises(InputError, match="no site has the column `patiant`"):
        facts(rehearsal(tmp_path, frames, {"ignore": ["patient", "patiant"]}))


def test_sites_with_no_class_in_common_need_a_list_or_a_test_set(tmp_path):
    frame = sites.patients()
    frames = [part for _, part in frame.groupby("target")]
    with pytest.raises(InputError, match="list all under `classes`"):
        facts(rehearsal(tmp_path, frames))
    assert facts(rehearsal(tmp_path, frames, {"classes": ["malignant", "benign"]}))["classes"][0] == "malignant"
    assert len(facts(rehearsal(tmp_path, frames, task={"test_data": common(tmp_path, frame)}))["classes"]) == 2


def test_sites_regress(tmp_path):
    frame = datasets.load_diabetes(as_frame=True, scaled=False).frame
    frames = [frame[frame["age"] < 50], frame[frame["age"] >= 50]]
    document = rehearsal(tmp_path, frames, {"ignore": []}, task={"kind": "regression"}, rounds=200)
    assert run(document).rows[-1]["average_model_rmse"] < 0.8 * frame["target"].std()


@pytest.mark.parametrize("algorithm", ["inex", {"kind": "inex", "send": "batch"}, {"kind": "kernel", "kernel": "chi2"}])
def test_algorithms_that_exchange_outputs_learn_on_sites(tmp_path, algorithm):
    *frames, public = sites.hospitals()
    task = {"test_data": common(tmp_path, public[:150]), "probe_data": common(tmp_path, public[150:], "probe")}
    assert run(rehearsal(tmp_path, frames, task=task, algorithm=algorithm), workers=2).rows[-1]["accuracy"] > 0.85


def test_image_folders_agree_on_classes_and_size(tmp_path):
    folders = [tmp_path / name for name in sites.NAMES]
    for folder, size in zip(folders, [(8, 8), (8, 8), (12, 8)], strict=True):
        write_image_folder(folder, classes=("ant", "cat", "dog"), per_class=6, size=size)
    for split in ("train", "test"):
        shutil.rmtree(folders[0] / split / "ant")
    data = {"label": None, "ignore": [], "rehearse": folders}
    with pytest.raises(InputError, match=r"site 2 \(west\) has images of .*, where others have 3 × 8 × 8"):
        facts(sites.spec(data))
    engine = run(sites.spec(data | {"size": 8}, {"model": "cnn"}, rounds=2)).engines[0]
    assert engine.facts.for_summary["classes"] == ["ant", "cat", "dog"]
    assert engine.agents.learner.holdings.shards[0].select(torch.arange(12))[1].tolist() == [1] * 6 + [2] * 6


@pytest.mark.parametrize(
    ("document", "message"),
    [
        (sites.spec({"sites": ["a", "b"]}), "agents: is 3"),
        (sites.spec({"size": 8}), "`size` is for images"),
        (sites.spec({"label": None}), "`ignore` is for tables"),
        (sites.spec(task={"partition": "by-label"}), "each site brings its own"),
        (sites.spec(task={"test_data": "site"}), "cannot be `site`"),
        (sites.spec(algorithm="inex"), "task.test_data: is required"),
        (sites.spec(task={"test_data": {"kind": "csv", "path": "t"}}, algorithm="inex"), "task.probe_data: is requ"),
        (sites.spec({"weight": "samples"}, optimizer="adam"), "`adam` may undo"),
        (sites.spec(), "--on the coordinator.*rehearse"),
    ],
)
def test_a_spec_that_cannot_work_on_sites_says_why(document, message):
    with pytest.raises(InputError, match=message):
        facts(document)


def test_check_says_what_sites_must_allow(tmp_path):
    def options(document):
        return [name for name, _ in examine(parse(Spec, document)) if name.startswith("--allow")]

    assert options(sites.spec()) == options(rehearsal(tmp_path, sites.hospitals())) == ["--allow"]
    attacked = sites.spec({"export_state": True}, adversary={"agents": [2], "attack": "nan"})
    assert sorted(options(attacked)) == ["--allow attackers", "--allow corruption", "--allow state"]
