"""Loading plugins, and what each example does."""

import json

import numpy as np
import pytest
import torch
from safetensors.torch import load_file
from torch.utils.data import TensorDataset

import peermix
from peermix import InputError
from peermix.documents import load_spec
from peermix.plugin import Topology
from peermix.tasks.data.digits import Digits
from tests import engines, manual, specs
from tests.conftest import missing

pytestmark = pytest.mark.usefixtures("own_kinds")

PAIR = """import numpy as np
from peermix.plugin import Topology

class Pair(Topology):
    kind: str = "pair"

    def links(self, agents, rng):
        return np.array([[0, 1]])
"""
TWO_AGENTS = {"agents": 2, "rounds": 1, "task": "quadratic", "topology": "pair"}


@pytest.fixture
def examples(own_kinds):
    for path in manual.PLUGINS:
        peermix.load_plugin(path)


@pytest.mark.parametrize(
    ("source", "message"),
    [
        (PAIR + "def oops(:\n", "line 9: invalid syntax"),
        (PAIR + "import not_installed\n", "line 9: ModuleNotFoundError: No module named 'not_installed'"),
        (PAIR + "raise SystemExit(0)\n", "line 9: SystemExit"),
        (PAIR.replace('"pair"', '"ring"'), "line 4: `ring` is the name of a built-in kind"),
        (PAIR + "from peermix.topologies.star import Star\nclass Mine(Star): pass", "give class Mine its own `kind"),
        (PAIR + "class Other(Pair): pass", "`pair` is the name of class Pair"),
        (PAIR.replace("def links", "def link"), "class Pair must define `links`"),
        (PAIR.replace("kind: str", "kind"), "line 4: .*'kind'.*annotat"),
        (PAIR.replace('kind: str = "pair"', ""), "defines no kind"),
        ("\0", "null bytes"),
    ],
)
def test_a_broken_plugin_is_explained_and_changes_nothing(tmp_path, source, message):
    before = dict(Topology.kinds)
    (tmp_path / "mine.py").write_text(source)
    with pytest.raises(InputError, match=rf"plugin \S+mine\.py.*{message}"):
        peermix.load_plugin(tmp_path / "mine.py")
    assert Topology.kinds == before


def test_a_missing_file_a_folder_and_a_taken_name_are_refused(tmp_path):
    with pytest.raises(InputError, match=r"mine\.py: No such file"):
        peermix.load_plugin(tmp_path / "mine.py")
    with pytest.raises(InputError, match="Is a directory"):
        peermix.load_plugin(tmp_path)
    for name in ("json.py", "second.py"):
        (tmp_path / name).write_text(PAIR, encoding="utf-8-sig", newline="\r\n")
    assert peermix.load_plugin(tmp_path / "json.py") == ["pair"]
    assert __import__("json") is json
    with pytest.raises(InputError, match="`pair` is the name of class Pair"):
        peermix.load_plugin(tmp_path / "second.py")


def test_loading_again_takes_up_an_edit_unless_it_is_broken(tmp_path):
    path = tmp_path / "mine.py"
    with pytest.raises(InputError, match=r"unknown kind `pair`.*--plugin FILE"):
        peermix.simulate(TWO_AGENTS)
    path.write_text(PAIR)
    peermix.load_plugin(path)
    first = peermix.simulate(TWO_AGENTS).summary["plugins"]["pair"]
    path.write_text(PAIR + "oops")
    with pytest.raises(InputError, match="NameError"):
        peermix.load_plugin(path)
    assert peermix.simulate(TWO_AGENTS).summary["plugins"] == {"pair": first}
    path.write_text(PAIR.replace('"pair"', '"duet"'))
    assert peermix.load_plugin(path) == ["duet"]
    assert "pair" not in Topology.kinds
    assert peermix.simulate(TWO_AGENTS, {"topology": "duet"}).summary["plugins"]["duet"] != first
    assert [each.name for each in tmp_path.iterdir()] == ["mine.py"]


def test_a_cell_that_defines_a_kind_may_run_again():
    for cell in (PAIR, PAIR, PAIR.replace("Pair", "Renamed")):
        exec(cell, notebook := {"__name__": "__main__"})
    assert type(peermix.simulate(TWO_AGENTS).spec.topology) is notebook["Renamed"]
    assert peermix.simulate(TWO_AGENTS | {"topology": notebook["Renamed"]()}).finished


def test_exact_diffusion_follows_its_formula_on_any_number_of_workers(examples):
    document = specs.quadratic(rounds=30, algorithm="exact-diffusion", topology="ring")
    a, v, x = (np.array(document["task"][key]) for key in ("a", "v", "x0"))
    psi = x
    for _ in range(30):
        psi, last = x - 0.02 * 2 * a * (a * x - v), psi
        phi = psi + x - last
        x = (phi + (np.roll(phi, 1, 0) + phi + np.roll(phi, -1, 0)) / 3) / 2
    alone, spread = engines.run(document), engines.run(document, workers=3)
    np.testing.assert_allclose(alone.x, x, rtol=1e-9)
    assert torch.equal(alone.x, spread.x)


def test_six_examples_work_together(examples):
    spec = manual.EXAMPLES / "all_slots.yaml"
    defended = peermix.simulate(spec, {"rounds": 150})
    assert defended.summary["accuracy"] > 0.9
    assert defended.summary["plugins"].keys() == {"spirals", "gated-mlp", "hypercube", "half", "trust-radius", "shift"}
    assert peermix.simulate(spec, {"rounds": 150, "aggregator": "mean"}).summary["accuracy"] < 0.6
    unattacked = peermix.simulate(spec, {"rounds": 3, "adversary": None}).summary
    assert unattacked["bytes_sent"] == 3 * 8 * unattacked["parameters"] * 2  # rounds, directed edges, bytes
    assert load_spec(str(spec), ["agents=16"]).graph().degrees.tolist() == [4] * 16
    with pytest.raises(InputError, match="power of two"):
        peermix.simulate(spec, {"agents": 6})


@pytest.fixture(scope="session")
def pretrained_weights():
    from huggingface_hub import hf_hub_download

    try:
        return hf_hub_download("timm/resnet18.a1_in1k", "model.safetensors")
    except Exception as error:
        missing(f"needs timm/resnet18.a1_in1k from the Hugging Face hub: {type(error).__name__}")


def test_fine_tuning_sends_and_saves_only_the_head(examples, pretrained_weights, tmp_path):
    def some(split, count):
        samples = Digits().load(split)
        return TensorDataset(samples.inputs[:count] / 6 - 0.8, samples.labels[:count])

    task = {"model": {"kind": "pretrained-resnet18", "size": 32}, "batch_size": 16}
    spec = {"agents": 2, "rounds": 20, "evaluate_every": 20, "task": task, "optimizer": {"kind": "adam", "lr": 0.01}}
    result = peermix.simulate(spec, data=some("train", 320), test_data=some("test", 50), out=tmp_path)
    assert result.summary["bytes_sent"] == 20 * 2 * 20_520  # rounds, directed edges, and 4 × (512 + 1) × 10
    assert result.summary["accuracy"] > 0.5
    assert sorted(load_file(tmp_path / "agents.safetensors")) == [
        "0/fc.bias",
        "0/fc.weight",
        "1/fc.bias",
        "1/fc.weight",
    ]
    tuned = load_file(tmp_path / "model.safetensors")
    for name, tensor in load_file(pretrained_weights).items():
        assert name.startswith("fc.") or torch.equal(tuned[name], tensor), name
