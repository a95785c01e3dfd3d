"""`peermix run` and `peermix check`, as a user types them."""

import json
import signal
import socket
import subprocess
import sys
from contextlib import contextmanager

import psutil
import pytest
import torch
from safetensors.torch import load_file
from torch import nn

from peermix.results.folder import FILES
from peermix.tasks.data.digits import Digits
from tests import specs
from tests.cluster import PEERMIX, eventually, peermix
from tests.datafiles import write_mnist
from tests.engines import timeless


def saved(folder, spec):
    (folder / "spec.json").write_text(json.dumps(spec))
    return folder / "spec.json"


def summary_in(folder):
    return json.loads((folder / "summary.json").read_text())


def rows_in(folder):
    return [json.loads(line) for line in (folder / "metrics.jsonl").read_text().splitlines()]


def test_quickstart_learns_a_model_that_plain_pytorch_loads(tmp_path):
    done = peermix("run", "quickstart", cwd=tmp_path)
    assert (done.returncode, done.stderr) == (0, "")
    assert "Dashboard: http://127.0.0.1:" in done.stdout
    out = tmp_path / "runs" / "quickstart-1"
    summary, test = summary_in(out), Digits().load("test")
    assert sorted(file.name for file in out.iterdir()) == sorted(FILES)
    assert summary.items() >= rows_in(out)[-1].items()
    model = nn.Sequential(nn.Linear(64, 64), nn.ReLU(), nn.Linear(64, 10))
    model.load_state_dict(load_file(out / "model.safetensors"))
    guesses = model((test.inputs.flatten(1) / 16 - summary["input_mean"]) / summary["input_std"]).argmax(1)
    assert torch.eq(guesses, test.labels).double().mean() == summary["average_model_accuracy"] > 0.94

    before = (out / "summary.json").read_bytes()
    again = peermix("run", "quickstart", "--out", out)
    assert again.returncode == 2
    assert "already holds results" in again.stderr
    assert (out / "summary.json").read_bytes() == before


def test_the_simulator_and_any_number_of_workers_give_the_same_bits(tmp_path):
    spec, results = saved(tmp_path, specs.SENSITIVE), []
    for placement in ("--simulate", "--workers=1", "--workers=3", "--workers=8"):
        out = tmp_path / placement.strip("-")
        done = peermix("run", spec, placement, "--out", out)
        assert done.returncode == 0, done.stderr
        files = [(out / name).read_bytes() for name in ("agents.safetensors", "model.safetensors", "spec.yaml")]
        results.append((files, [timeless(row) for row in rows_in(out)]))
        spec = out / "spec.yaml"
    assert summary_in(out)["workers"] == 8
    assert all(result == results[0] for result in results)


def test_choco_matches_dpsgd_on_fashion_mnist_for_a_seventieth_of_the_bytes(fashion_mnist, tmp_path):
    for kind in ("choco", "dpsgd"):
        settings = ["--set", f"task.data.path={fashion_mnist}", "--set", f"algorithm.kind={kind}"]
        assert peermix("run", "fashion-ring", *settings, "--out", tmp_path / kind).returncode == 0
        assert summary_in(tmp_path / kind)["accuracy"] >= 0.85
    assert summary_in(tmp_path / "choco")["bytes_sent"] * 70 <= summary_in(tmp_path / "dpsgd")["bytes_sent"]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--set", "optimiser.lr=1"], "did you mean `optimizer`"),
        (["--set", "task.data={kind: mnist, path: nowhere}"], "nowhere"),
        (["--set", "task.data={kind: mnist, path: cut}"], "train-images-idx3-ubyte"),
        (["--set", "task.data={kind: mnist, path: cut}", "--simulate"], "train-images-idx3-ubyte"),
        (["--set", "topology={kind: edges, edges: [[0, 1], [2, 3]]}"], "not connected"),
        (["--set", "topology=torus", "--set", "agents=7"], "torus"),
        (["--simulate", "--workers", "2"], "choose one"),
    ],
    ids=lambda value: " ".join(value) if isinstance(value, list) else "",
)
def test_bad_input_gets_one_message_and_leaves_nothing(tmp_path, arguments, cause):
    write_mnist(tmp_path / "cut")
    (images,) = (tmp_path / "cut").glob("train-images*")
    images.write_bytes(images.read_bytes()[:200])
    refused = peermix("run", "quickstart", *arguments, "--out", "out", cwd=tmp_path)
    assert refused.returncode == 2
    assert cause in refused.stderr
    assert len(refused.stderr.splitlines()) == 1
    assert not (tmp_path / "out").exists()


def test_a_port_in_use_is_named(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        refused = peermix("run", "quickstart", "--port", taken.getsockname()[1], cwd=tmp_path)
    assert refused.returncode == 2
    assert "the port is in use" in refused.stderr


def test_divergence_is_reported_and_its_metrics_kept(tmp_path):
    done = peermix("run", saved(tmp_path, specs.DIVERGING), "--simulate", "--out", tmp_path / "out")
    assert done.returncode == 1
    assert "no longer finite" in done.stderr
    assert summary_in(tmp_path / "out")["status"] == "diverged"
    assert len(rows_in(tmp_path / "out")) > 2
    assert "<svg" in (tmp_path / "out" / "report.html").read_text()


@contextmanager
def training(folder, placement):
    """A launcher in mid-run, and its children."""
    command = [PEERMIX, "run", saved(folder, specs.ENDLESS), placement, "--out", folder / "out"]
    with psutil.Popen(command, stdout=subprocess.PIPE) as launcher:
        try:
            metrics = folder / "out" / "metrics.jsonl"
            eventually(lambda: metrics.exists() and metrics.read_text().count("\n") > 3)
            yield launcher, launcher.children(recursive=True)
        finally:
            if launcher.poll() is None:
                launcher.kill()


@pytest.mark.parametrize(("placement", "processes"), [("--workers=2", 2), ("--simulate", 0)])
def test_ctrl_c_leaves_the_results_and_no_process(tmp_path, placement, processes):
    with training(tmp_path, placement) as (launcher, workers):
        launcher.stdout.close()  # as `tee` does on Ctrl-C
        launcher.send_signal(signal.SIGINT)
        assert launcher.wait(60) == 1
    assert len(workers) == processes
    assert not any(worker.is_running() for worker in workers)
    assert summary_in(tmp_path / "out")["status"] == "stopped"
    assert "od" in rows_in(tmp_path / "out")[-1]
    assert len(load_file(tmp_path / "out" / "agents.safetensors")) == 4


def test_workers_do_not_outlive_a_killed_launcher(tmp_path):
    with training(tmp_path, "--workers=2") as (launcher, workers):
        launcher.kill()
    assert len(workers) == 2
    eventually(lambda: all(not each.is_running() or each.status() == psutil.STATUS_ZOMBIE for each in workers), 30)


def test_check_shows_the_gap_the_bytes_and_what_leaves():
    shown = peermix("check", "quickstart", "--set", "algorithm=dpsgd").stdout
    assert "0.195262" in shown
    assert f"{16 * 4 * 4810:,}" in shown
    assert "its parameters" in shown


def test_help_does_not_import_torch():
    shown = subprocess.run([sys.executable, "-X", "importtime", "-m", "peermix_cli", "--help"], capture_output=True)
    assert b"coordinator" in shown.stdout
    assert b" torch" not in shown.stderr
