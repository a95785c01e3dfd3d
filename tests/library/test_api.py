"""`peermix.simulate`, as a script or a notebook calls it."""

import asyncio
import json
import pickle
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
from PIL import Image
from safetensors.torch import load_file
from torch import nn
from torch.utils.data import IterableDataset, Subset, TensorDataset

import peermix
from peermix import InputError, RunError
from tests import engines, manual, specs

POINTS = 100 + 50 * torch.randn(60, 3, generator=torch.Generator().manual_seed(0))
LABELS = torch.arange(60) % 3
TRAIN, TEST = TensorDataset(POINTS[:48], LABELS[:48]), TensorDataset(POINTS[48:], LABELS[48:])
SHORT = {"agents": 3, "rounds": 4, "optimizer": {"lr": 1e-4}}


def own(spec=SHORT, **changes):
    return peermix.simulate(spec, **{"model": lambda: nn.Linear(3, 3), "data": TRAIN, "test_data": TEST} | changes)


def test_the_manual_s_examples_run():
    notebook = {}
    for cell in manual.blocks("python.md", "python")[:2]:
        exec(cell, notebook)
    assert notebook["rounds"] == [0, 50, 100]
    assert len(notebook["result"].states) == 4


def test_importing_peermix_or_its_command_loads_no_torch():
    script = (
        "import sys, peermix, peermix_cli.main; assert 'simulate' in dir(peermix); sys.exit('torch' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", script], timeout=60).returncode == 0


def test_every_form_of_a_spec_gives_the_engine_s_bits(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    document = specs.quadratic(rounds=9)
    (tmp_path / "spec.json").write_text(json.dumps(document))
    expected = engines.run(document)
    for source in (document, "spec.json", tmp_path / "spec.json", peermix.Spec(**document)):
        result = peermix.simulate(source)
        assert result.finished
        assert list(map(engines.timeless, result.metrics)) == expected.rows
        engines.assert_same_bits({f"{n}/x": state["x"] for n, state in result.states.items()}, expected.states)
    assert peermix.simulate(result.spec, {"rounds": 3}).summary["round"] == 3
    assert [path.name for path in tmp_path.iterdir()] == ["spec.json"]
    with pytest.raises(InputError, match=r"trained no `nn\.Module`"):
        result.model()
    with pytest.raises(InputError, match="did you mean `loss`"):
        result.curve("los")


def test_the_models_are_those_that_were_measured_and_saved(tmp_path):
    def wide():  # enough for the fast linear layers
        return nn.Sequential(nn.Linear(3, 256), nn.BatchNorm1d(256), nn.Linear(256, 128), nn.Linear(128, 3))

    result = own(model=wide, out=tmp_path)
    accuracies = [(result.model(n)(POINTS[48:]).argmax(1) == LABELS[48:]).double().mean() for n in (0, 1, 2, None)]
    assert torch.stack(accuracies[:3]).mean() == pytest.approx(result.summary["accuracy"])
    assert accuracies[3] == result.summary["average_model_accuracy"]
    engines.assert_same_bits(result.model().state_dict(), load_file(tmp_path / "model.safetensors"))
    assert torch.equal(result.model(2)[0].weight, load_file(tmp_path / "agents.safetensors")["2/0.weight"])
    assert b"peermix" not in pickle.dumps(result.model())
    assert json.loads((tmp_path / "summary.json").read_text()) == result.summary
    assert (tmp_path / "report.html").exists()
    with pytest.raises(InputError, match="already holds results"):
        own(out=tmp_path)
    with pytest.raises(InputError, match=r"unknown kind `given-in-python`.*--plugin"):
        peermix.simulate(tmp_path / "spec.yaml")


def test_each_agent_learns_from_its_own_data_unscaled():
    start = nn.Linear(3, 3)
    before = start.weight.detach().clone()
    sites = [Subset(TRAIN, range(8)), Subset(TRAIN, range(8, 16))]
    spec = {"rounds": 1, "algorithm": "local", "task": {"batch_size": 8}, "optimizer": {"lr": 0.01}}
    result = own(spec, model=start, data=sites)
    assert torch.equal(start.weight, before)
    for agent, rows in enumerate((slice(8), slice(8, 16))):
        (gradient,) = torch.autograd.grad(nn.functional.cross_entropy(start(POINTS[rows]), LABELS[rows]), start.weight)
        torch.testing.assert_close(result.states[agent]["weight"], before - 0.01 * gradient)


def test_tokens_stay_integers_and_may_be_streamed():
    class Stream(IterableDataset):
        def __iter__(self):
            return (([n % 3, 3, 4], n % 3) for n in range(30))

    spec = {"agents": 2, "rounds": 40, "optimizer": {"lr": 1}}
    result = own(spec, model=lambda: nn.EmbeddingBag(5, 3), data=Stream(), test_data=Stream())
    assert result.summary["accuracy"] == 1


def test_agents_may_have_different_models():
    models = [lambda: nn.Linear(3, 3), lambda: nn.Sequential(nn.Linear(3, 5), nn.Linear(5, 3))]
    result = own(SHORT | {"algorithm": "local"}, model=models)
    assert [type(result.model(agent)) for agent in range(3)] == [nn.Linear, nn.Sequential, nn.Linear]
    with pytest.raises(InputError, match="no average"):
        result.model()
    with pytest.raises(InputError, match="all agents need one model"):
        own(model=models)


def test_frozen_layers_neither_change_nor_travel(tmp_path):
    def partly_frozen():
        frozen = nn.Sequential(nn.Linear(3, 7), nn.BatchNorm1d(7)).requires_grad_(False)
        return nn.Sequential(frozen, nn.BatchNorm1d(7, affine=False), nn.Linear(7, 3))

    start = partly_frozen()
    result = own(model=start, out=tmp_path)
    assert result.summary["bytes_sent"] == 4 * 6 * (7 * 3 + 3) * 4  # rounds, directed edges, parameters, bytes
    engines.assert_same_bits(result.model(1)[0].state_dict(), start[0].state_dict())
    assert result.model(1)[1].running_mean.any()
    assert not [key for key in load_file(tmp_path / "agents.safetensors") if key.startswith("1/0.")]
    start.load_state_dict(load_file(tmp_path / "model.safetensors"))


def test_the_caller_s_torch_is_left_alone_and_has_no_say():
    def with_dropout():
        return nn.Sequential(nn.Linear(3, 9), nn.Dropout(), nn.Linear(9, 3))

    expected, threads = own(model=with_dropout).average_state, torch.get_num_threads()
    randomness = torch.manual_seed(123).get_state()
    try:
        torch.set_num_threads(3)
        torch.set_default_dtype(torch.float64)
        with torch.inference_mode():
            found = own(model=with_dropout).average_state
        assert (torch.get_num_threads(), torch.get_default_dtype()) == (3, torch.float64)
    finally:
        torch.set_num_threads(threads)
        torch.set_default_dtype(torch.float32)
    assert torch.equal(torch.get_rng_state(), randomness)
    engines.assert_same_bits(found, expected)


def test_it_runs_in_an_event_loop_and_in_a_thread():
    async def cell():
        return own()

    assert asyncio.run(cell()).finished
    with ThreadPoolExecutor(1) as pool:
        assert pool.submit(own).result(60).finished


def pressing_ctrl_c(*rounds):
    return lambda row: row["round"] in rounds and signal.raise_signal(signal.SIGINT)


def test_ctrl_c_keeps_the_results_so_far():
    handler = signal.getsignal(signal.SIGINT)
    with pytest.warns(UserWarning, match="stopped after 41 of 1,000,000,000 rounds"):
        result = peermix.simulate(specs.ENDLESS, on_metrics=pressing_ctrl_c(40))
    assert (result.status, result.finished) == ("stopped", False)
    assert result.curve("rms")[0] == [0, 41]
    assert len(result.states) == 4
    assert signal.getsignal(signal.SIGINT) is handler


def test_a_second_ctrl_c_interrupts_and_leaves_the_metrics(tmp_path):
    with pytest.raises(KeyboardInterrupt):
        peermix.simulate(specs.ENDLESS, out=tmp_path, on_metrics=pressing_ctrl_c(40, 41))
    summary = json.loads((tmp_path / "summary.json").read_text())
    assert (summary["status"], summary["round"]) == ("stopped", 41)


def test_divergence_raises_unless_asked_not_to():
    with pytest.raises(RunError, match=r"the run diverged: .*optimizer\.lr") as caught:
        peermix.simulate(specs.DIVERGING)
    assert caught.value.result.metrics[0]["round"] == 0
    assert str(pickle.loads(pickle.dumps(caught.value))) == str(caught.value)
    result = peermix.simulate(specs.DIVERGING, check=False)
    assert "diverged" in repr(result)
    with pytest.raises(InputError, match="diverged leaves no models"):
        result.model()


def test_a_failure_keeps_its_traceback():
    class Faulty(nn.Linear):
        def forward(self, inputs):
            return super().forward(inputs) * (1 // (not self.training))

    with pytest.raises(RunError, match="the run failed: ZeroDivisionError") as caught:
        own(model=lambda: Faulty(3, 3))
    assert isinstance(caught.value.__cause__, ZeroDivisionError)


def named(dataset, *classes):
    renamed = TensorDataset(*dataset.tensors)
    renamed.classes = classes
    return renamed


def test_classes_keep_their_names():
    assert own(data=Subset(named(TRAIN, "a", "b", "c"), range(9))).summary["classes"] == ["a", "b", "c"]


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"spec": 3}, "not a int"),
        ({"spec": "topology"}, "is a sweep"),
        ({"spec": {"roudns": 3}}, "did you mean `rounds`"),
        ({"overrides": {"topology": "edges"}}, "topology.edges: is required"),
        ({"spec": SHORT | {"task": "quadratic"}}, "task: unknown key `data`"),
        ({"model": "mlp"}, "model: give a function"),
        ({"model": nn.Linear}, "with no arguments raised TypeError"),
        ({"model": lambda: None}, "returned a NoneType"),
        ({"model": nn.Linear(4, 3)}, r"fails on a float32 batch of shape \[2, 3\]"),
        ({"model": nn.Linear(3, 2)}, r"into \[2, 2\], not a tensor of shape \[2, 3\]"),
        ({"model": nn.Linear(3, 3).requires_grad_(False)}, "no trainable parameters"),
        ({"test_data": None}, "`data` and `test_data` together"),
        ({"data": "digits"}, "data: must be a `Dataset`"),
        ({"data": []}, "data: is an empty list"),
        ({"data": [TRAIN, TRAIN]}, "has 2 data sets, one for each agent, but `agents` is 3"),
        ({"data": [TRAIN, TRAIN, Subset(TRAIN, [])]}, r"data\[2\]: is empty"),
        ({"data": TensorDataset(POINTS)}, "item 0: must be a pair"),
        ({"data": TensorDataset(POINTS, LABELS - 1)}, "item 0: its label must be the number of a class"),
        ({"data": TensorDataset(POINTS, LABELS / 2)}, "item 1: its label"),
        ({"data": TensorDataset(POINTS / LABELS.ne(2)[:, None], LABELS)}, "item 2: its input is not finite"),
        ({"data": [(Image.new("L", (2, 2)), 0)]}, "ToTensor"),
        ({"data": [([1.0], 0), ([1.0, 2.0], 1)]}, r"item 1: its input is .* shape \[2\], but the first"),
        ({"test_data": TensorDataset(POINTS[:, :2], LABELS)}, r"test_data: its input is .* shape \[2\]"),
        ({"data": named(TRAIN, *"abc"), "test_data": named(TEST, *"acb")}, "test_data: its `classes` differ"),
        ({"data": [TRAIN] * 3, "overrides": {"algorithm": "inex"}}, "task.probe_data: is needed"),
    ],
)
def test_bad_input_is_named(changes, message):
    with pytest.raises(InputError, match=message):
        own(**changes, check=False)
